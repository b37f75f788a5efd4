"""Size limits are enforced before fitting, and before memory is allocated."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import hcgpy
from hcgpy import InputError, limits


def simulate_wide_data(mediators=1, factors=0, levels=2, rows=1200):
    rng = np.random.default_rng(0)
    columns = {f"m{k}": rng.normal(size=rows) for k in range(mediators)}
    columns |= {f"x{k}": pd.Categorical(rng.integers(0, levels, rows)) for k in range(factors)}
    return pd.DataFrame(columns | {"a": rng.normal(size=rows), "y": rng.normal(size=rows)})


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ({"mediators": limits.MAX_MEDIATORS + 1}, {}, "501 mediators"),
        ({"factors": limits.MAX_COLUMNS}, {}, "1,003 columns"),
        ({"factors": 6, "levels": 100}, {}, "model columns"),
        ({"factors": 3, "levels": 100}, {"splines": {"a": 20}}, "moderator interactions"),
        ({"mediators": 101}, {"splines": {"m0": 2}}, "without a closed form"),
        ({"mediators": 400}, {"n_boot": 100_000}, "bootstrap coefficients"),
    ],
)
@pytest.mark.usefixtures("no_fitting")
def test_limits_are_checked_before_allocation(shape, options, message):
    data = simulate_wide_data(**shape)
    mediators, moderators = ([name for name in data if name[0] == role] for role in "mx")
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"{message}.* exceed the limit"):
            hcgpy.fit(data, "a", "y", mediators, moderators, **options)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 30e6


@pytest.mark.usefixtures("no_fitting")
def test_mediator_limit_is_lower_with_binary_mediator():
    data = simulate_wide_data(limits.MAX_MEDIATORS_NONIDENTITY_LINK + 1).assign(
        m0=lambda d: d["m0"] > 0
    )
    with pytest.raises(InputError, match="some have a non-identity link"):
        hcgpy.fit(data, "a", "y", list(data)[:-2])
