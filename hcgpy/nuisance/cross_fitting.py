"""Cross-fitting: each row is predicted by a model that was fitted without its fold."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np

from hcgpy.numerics.arrays import Array, split_range
from hcgpy.numerics.parallel import run_blocks


class Learner(Protocol):
    """A model with scikit-learn's `fit` and `predict`."""

    @property
    def fit(self) -> Callable[..., Any]:
        """Takes the features, the target, and by keyword any other arrays with a value per row."""

    def predict(self, features: Array, /) -> Array:
        """Return the predictions (rows, ...)."""


def cross_fit[Model: Learner](
    make_learner: Callable[[], Model],
    features: Array,
    target: Array | None,
    folds: Array,
    fit_parameters: Mapping[str, Array] | None = None,
    progress: str | None = None,
) -> tuple[list[Model], Array]:
    """Fit a new learner without each fold, and predict that fold's rows.

    `folds` (n,) numbers each row's fold from 0. The `fit_parameters`, such as `sample_weight`, have
    a value per row. Returns each fold's learner, and the out-of-fold predictions (n, ...).
    """

    def fit_fold(block: slice) -> tuple[Model, Array]:
        learner, is_training = make_learner(), folds != block.start
        learner.fit(
            features[is_training],
            None if target is None else target[is_training],
            **{name: values[is_training] for name, values in (fit_parameters or {}).items()},
        )
        return learner, learner.predict(features[~is_training])

    # The learners hold the GIL for most of their time, so threads would gain nothing.
    blocks = run_blocks(fit_fold, split_range(int(folds.max()) + 1, 1), 1, progress)
    learners, predictions = zip(*(result for _, result in blocks), strict=True)
    by_fold = np.concatenate(predictions)
    out_of_fold = np.empty_like(by_fold)
    out_of_fold[np.argsort(folds, kind="stable")] = by_fold
    return list(learners), out_of_fold
