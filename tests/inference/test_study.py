"""The structure search and the fit in each resample."""

import pandas as pd
import pytest
from oracles import NHEFS_ROLES

import hcgpy


@pytest.mark.parametrize("options", [{}, {"outcome": "death"}, {"noise": "nongaussian"}])
def test_draws_do_not_depend_on_thread_count(nhefs, options):
    one, many = (
        hcgpy.fit(nhefs, **NHEFS_ROLES | options, n_boot=600, seed=1, n_jobs=k) for k in (1, 3)
    )
    pd.testing.assert_frame_equal(one.draws(), many.draws(), check_exact=True)


def test_graph_is_learned_in_each_resample(nhefs_fit):
    frequency = nhefs_fit.edges()["frequency"]
    assert frequency.between(0.1, 0.9).sum() > 3 and frequency.max() == 1
