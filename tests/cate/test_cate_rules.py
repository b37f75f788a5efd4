"""Threshold rules on moderators."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hcgpy.cate.rules import Rule
from hcgpy.model.variables import Variable


@given(st.lists(st.floats(-1e9, 1e9, width=32), min_size=3, max_size=60))
def test_condition_matches_its_printed_threshold(values):
    values = np.array(values)
    condition = Rule().get_condition(
        Variable("x", "moderator", values.min(), values.max(), False), 0
    )
    for low, high in condition.list_splits(values):
        below = values <= float(str(low).removeprefix("x <= "))
        assert (low.match_values(values) == below).all() and (
            high.match_values(values) != below
        ).all()
        assert below.any() and not below.all()
