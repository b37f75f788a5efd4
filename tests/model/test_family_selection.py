"""The family that is inferred from a column's values."""

import pandas as pd
import pytest
from example_data import fit_trial, get_estimates
from numpy.testing import assert_allclose


@pytest.mark.parametrize("role", ["y", "m1"])
@pytest.mark.parametrize("ordered", [False, True])
def test_family_of_three_level_factor_follows_ordering(trial, role, ordered):
    result = fit_trial(
        trial.assign(**{role: pd.Categorical(trial["site"], ordered=ordered)}),
        moderators="age",
        form="linear",
    )
    assert f"{role}: {'proportional odds' if ordered else 'multinomial logit'} model" in repr(
        result
    )


def test_binary_family_is_invariant_to_coding(trial):
    event = trial["y"] > 2
    expected = get_estimates(fit_trial(trial.assign(y=event)))
    unused = pd.Categorical(event.map({False: "well", True: "ill"}), ["well", "lost", "ill"])
    for y in (event + 1, event.map({False: "no", True: "yes"}), unused):
        assert_allclose(get_estimates(fit_trial(trial.assign(y=y))), expected, atol=1e-9)
