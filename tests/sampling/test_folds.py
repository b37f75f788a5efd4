"""The assignment of clusters to folds."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from hcgpy.sampling.folds import assign_folds


@given(st.integers(5, 60), st.integers(2, 5), st.integers(0, 2**31 - 1))
def test_assign_folds_keeps_clusters_intact_and_balances_arms(count, n_folds, seed):
    rng = np.random.default_rng(seed)
    clusters = np.repeat(np.arange(count), rng.integers(1, 4, count))
    arms = rng.integers(0, 2, count)
    folds = pd.Series(assign_folds(clusters, arms[clusters], n_folds, seed)).groupby(clusters)
    assert (folds.nunique() == 1).all()
    assert np.ptp(np.bincount(folds.first(), minlength=n_folds)) <= 1
    assert np.ptp(np.bincount(folds.first(), arms, n_folds)) <= 2
