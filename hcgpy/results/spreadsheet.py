"""CSV export that is safe from formula injection."""

import re
from typing import Any

import pandas as pd

# A cell boundary under any common delimiter, followed by a character that starts a formula.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")


def encode_csv(table: pd.DataFrame) -> bytes:
    """Encode `table` as UTF-8 CSV, with an apostrophe before text that a spreadsheet would evaluate."""
    labels = table.select_dtypes(exclude=["number", "bool"]).astype(object)
    table = table.copy()
    table[labels.columns] = labels.map(_escape_formula)
    return table.rename(columns=_escape_formula).to_csv(index=False).encode("utf-8", "replace")


def _escape_formula(cell: Any) -> Any:
    return _FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell
