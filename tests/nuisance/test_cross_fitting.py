"""`cross_fit` against scikit-learn and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from hcgpy.nuisance.cross_fitting import cross_fit

RNG = np.random.default_rng(1)
FEATURES, TARGETS = RNG.normal(size=(90, 3)), RNG.normal(size=(90, 2))
FOLDS, WEIGHTS = RNG.integers(0, 4, 90), RNG.uniform(0.2, 3, 90)


@pytest.mark.parametrize("target", [TARGETS[:, 0], TARGETS], ids=["vector", "matrix"])
def test_cross_fit_matches_cross_val_predict(target):
    parameters = {"sample_weight": WEIGHTS}
    _, predictions = cross_fit(Ridge, FEATURES, target, FOLDS, parameters)
    splits = PredefinedSplit(FOLDS)
    expected = cross_val_predict(Ridge(), FEATURES, target, cv=splits, params=parameters)
    assert predictions == pytest.approx(expected)


def test_cross_fit_returns_the_learner_fitted_without_each_fold():
    learners, _ = cross_fit(LinearRegression, FEATURES, TARGETS[:, 0], FOLDS)
    assert len(learners) == 4
    for fold, learner in enumerate(learners):
        is_training = fold != FOLDS
        expected = sm.OLS(TARGETS[is_training, 0], sm.add_constant(FEATURES[is_training])).fit()
        assert [learner.intercept_, *learner.coef_] == pytest.approx(expected.params)
