"""The common precision of a column of numbers."""

import numpy as np
import pytest

from hcgpy.presentation.summary.number_format import NumberFormat


@pytest.mark.parametrize(
    ("numbers", "same_units", "expected"),
    [
        ([2.0551, -0.26712], True, ["2.055", "-0.267"]),
        ([12345.6, -1e-9], True, ["12,346", "0"]),
        ([3.3241, 0.000123], False, ["3.32410", "0.00012"]),
        ([3.3241, 1.23e-12], False, ["3.324e+00", "1.230e-12"]),
        ([0.0, np.nan], True, ["0", ""]),
    ],
)
def test_number_format_gives_a_column_one_precision(numbers, same_units, expected):
    style = NumberFormat.from_array(np.array(numbers)[:, None], same_units)
    assert list(map(style.format_number, numbers)) == expected
