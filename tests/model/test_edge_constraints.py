"""Required edges, forbidden edges and the causal order."""

import pytest
from example_data import fit_trial
from pandas.testing import assert_frame_equal


@pytest.mark.parametrize(
    "options", [{}, {"debias": "refit"}, {"debias": "lasso"}, {"noise": "nongaussian"}]
)
def test_edge_constraints_hold_in_every_resample(trial, options):
    required, forbidden = [("m3", "m1"), ("z", "m3")], [("a", "y"), ("m1", "m2"), ("m2", "m1")]
    result = fit_trial(trial, required=required, forbidden=forbidden, n_boot=60, **options)
    edges = result.edges().set_index(["source", "target"])
    assert (edges.loc[required, "frequency"] == 1).all() and edges.loc[required, "oriented"].all()
    assert not edges.index.isin([*forbidden, ("age:a", "y")]).any()
    assert (result.draws({"age": [30, 70]}).query("effect == 'HDE'")["estimate"] == 0).all()


def test_order_accepts_set_as_tier(trial):
    as_set, as_list = (fit_trial(trial, order=[kind(["m1", "m3"]), "m2"]) for kind in (set, list))
    assert_frame_equal(as_set.effects(), as_list.effects())
