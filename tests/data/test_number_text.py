"""The parsing of numbers stored as text."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from hcgpy.data.number_text import parse_numbers


@pytest.mark.parametrize(
    ("text", "decimal_mark", "expected"),
    [
        (" −1.5E+2 ", ".", -150),
        (".5", ".", 0.5),
        ("1'234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("-Infinity", ".", -np.inf),
        ("1,5", ".", np.nan),
        ("1st", ".", np.nan),
        ("infant", ".", np.nan),
    ],
)
def test_parse_numbers_is_independent_of_other_texts(text, decimal_mark, expected):
    for other, value in [("east", np.nan), (None, np.nan), ("7", 7)]:
        texts = pd.Series([other, text], dtype="string")
        assert_array_equal(parse_numbers(texts, decimal_mark), [value, expected])
