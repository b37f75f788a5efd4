"""Weighted moments against NumPy."""

import numpy as np
import pytest

from hcgpy.numerics.moments import compute_cross_products, pack_moments, unpack_moments


@pytest.mark.parametrize("batch", [1, 40])
def test_moments_equal_weighted_means_and_covariances(batch):
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(30_000, 4)) + 1, rng.exponential(size=(batch, 30_000))
    moments = unpack_moments(
        pack_moments(compute_cross_products(np.column_stack([rows, np.ones(30_000)]), weights)), 4
    )
    assert moments.mean[-1] == pytest.approx(np.average(rows, axis=0, weights=weights[-1]))
    assert moments.cov[-1] == pytest.approx(np.cov(rows.T, aweights=weights[-1], bias=True))
    assert (moments.collinear_column == -1).all()
