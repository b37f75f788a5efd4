"""Parse numbers stored as text, with either decimal mark and optional thousands separators."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from hcgpy.numerics.arrays import Array

OTHER_DECIMAL_MARK = {".": ",", ",": "."}
# Every number matches this, and almost no label does.
_POSSIBLE_NUMBER = re.compile(r"\W*(\d[\W\de]*|inf(inity)?\W*)", re.IGNORECASE)


def parse_numbers(texts: Collection[str], decimal_mark: str = ".") -> Array:
    """The value of each text, or NaN where it is missing or not a number with `decimal_mark`."""
    # pandas takes milliseconds for even a few labels, and most labels cannot be numbers.
    if not any(isinstance(text, str) and _POSSIBLE_NUMBER.fullmatch(text) for text in texts):
        return np.full(len(texts), np.nan)
    series = pd.Series(texts, dtype="string").str.strip().str.replace("−", "-")
    other_mark = OTHER_DECIMAL_MARK[decimal_mark]
    separator = f"[ '’\u00a0\u202f{other_mark}]"
    has_separators = series.str.fullmatch(
        rf"[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+({re.escape(decimal_mark)}\d*)?", na=False
    )
    ungrouped = series[has_separators].str.replace(separator, "", regex=True)
    series = series.mask(has_separators, ungrouped)
    series = series.mask(series.str.contains(other_mark, regex=False, na=False))
    numbers = pd.to_numeric(series.str.replace(decimal_mark, "."), errors="coerce")
    return numbers.to_numpy(float, na_value=np.nan)


def is_numeric_text(texts: Collection[str]) -> Array:
    """Whether each text is a number with either decimal mark."""
    return ~(np.isnan(parse_numbers(texts, ".")) & np.isnan(parse_numbers(texts, ",")))
