"""Bootstrap resamples of rows, pools of rows and clusters."""

import numpy as np
import pytest
from oracles import NHEFS_ROLES, to_effect_dict

import hcgpy

GRAPH = hcgpy.random_graph(3, 1, density=0.8, weight_range=(0.3, 0.6), seed=4)


@pytest.mark.parametrize(
    "options", [{}, {"outcome": "death"}, {"interactions": "moderator:mediator"}]
)
def test_draw_equals_fit_to_resampled_rows(nhefs, options):
    roles = NHEFS_ROLES | options | {"order": NHEFS_ROLES["mediators"], "form": "linear"}
    fit = hcgpy.fit(nhefs, **roles, n_boot=300, seed=3)
    counts = fit._study.bootstrap.draw_counts(slice(279, 280))[0]
    refit = hcgpy.fit(nhefs.loc[nhefs.index.repeat(counts.astype(int))], **roles, n_boot=0)
    draw = fit.draws({"age": 50}, others="sample").query("draw == 280")
    assert counts.sum() == len(nhefs)
    assert to_effect_dict(draw) == pytest.approx(
        to_effect_dict(refit.effects({"age": 50}, others="sample"))
    )


def test_pooled_rows_give_correct_standard_error_on_sorted_data():
    data = GRAPH.simulate(60_000, seed=1).sort_values("Y")
    table = hcgpy.fit(data, **GRAPH.roles, seed=1).effects()
    small = hcgpy.fit(GRAPH.simulate(4000, seed=2), **GRAPH.roles, seed=1).effects()
    assert table["std_error"][:3].to_numpy() * np.sqrt(15) == pytest.approx(
        small["std_error"][:3].to_numpy(), rel=0.12
    )


def test_duplicate_rows_in_one_cluster_count_as_one_row():
    data = GRAPH.simulate(200, seed=1)
    copies = data.loc[data.index.repeat(9)].reset_index(names="person")
    unclustered, clustered = (
        hcgpy.fit(d, **GRAPH.roles, cluster=c, seed=1).effects()
        for d, c in ((data, None), (copies, "person"))
    )
    assert clustered["std_error"][:6].to_numpy() == pytest.approx(
        unclustered["std_error"][:6].to_numpy(), rel=0.1
    )
