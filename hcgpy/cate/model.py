"""The cross-fitted DR-learner of HTE, HDE and HIE as functions of the moderators.

Let g(a) be a row's mean outcome under the treatment a, at its observed mediators. The effects have
three components. The treatment's effect on g(control) is HIE. Its effect on the outcome minus
g(control) is the remainder, HTE − HIE. Its effect on g(treated) − g(control) is the interaction,
HTE − HIE − HDE. Mediators are less noisy than the outcome, so learning the components separately is
more accurate than learning their sum.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress

import numpy as np

from hcgpy.cate.analysis_sample import AnalysisSample, assign_study_folds, build_analysis_sample
from hcgpy.cate.ensemble import StackedEnsemble, fit_ensemble
from hcgpy.cate.features import FeatureEncoder
from hcgpy.cate.outcome_model import fit_outcome_model
from hcgpy.cate.prediction_data import OUT_OF_SAMPLE
from hcgpy.cate.scores import DoublyRobustScorer
from hcgpy.cate.task import RegressionTask
from hcgpy.cate.treatment_model import has_nonlinear_effects
from hcgpy.design.design import Design
from hcgpy.inference.study import Study
from hcgpy.nuisance.cross_fitting import cross_fit
from hcgpy.numerics.arrays import Array, split_range
from hcgpy.numerics.blas import limit_blas_threads
from hcgpy.numerics.parallel import run_blocks

EFFECTS = ("HTE", "HDE", "HIE")
# The usual compromise in cross-fitting: each model is trained on 80% of the rows.
_FOLD_COUNT = 5
# This bounds the memory of a prediction's kernel features.
_ROWS_PER_BLOCK = 2**14


@dataclass(frozen=True, eq=False)
class _Component:
    """One component of the effects, as a function of the features that may moderate it."""

    feature_indices: Array
    ensemble: StackedEnsemble
    average: float  # of the ensemble's predictions, over the whole analysis sample

    def predict_deviations(self, features: Array) -> Array:
        return self.ensemble.predict(features[:, self.feature_indices]) - self.average


_ZERO_COMPONENT = _Component(np.arange(0), StackedEnsemble(0.0, []), 0.0)


@dataclass(frozen=True, eq=False)
class _FoldModel:
    """The model trained without one fold."""

    # For each comparison: the indirect effect, the remainder and the interaction.
    components: list[list[_Component]]
    level_count: int  # of the outcome's reported levels

    def predict_deviations(self, features: Array) -> Array:
        """Return each row's HTE, HDE and HIE minus their averages: (comparisons, 3, n)."""
        deviations = [[c.predict_deviations(features) for c in each] for each in self.components]
        return self._combine_components(np.array(deviations))

    @property
    def averages(self) -> Array:
        """(comparisons, 3, 1): the average HTE, HDE and HIE."""
        averages = [[[c.average] for c in each] for each in self.components]
        return self._combine_components(np.array(averages))

    def _combine_components(self, components: Array) -> Array:
        if self.level_count > 1:  # The effects on the probabilities of all levels sum to zero.
            by_level = components.reshape(-1, self.level_count, *components.shape[1:])
            by_level -= by_level.mean(axis=1, keepdims=True)
        indirect, remainder, interaction = components.swapaxes(0, 1)
        return np.stack([indirect + remainder, remainder - interaction, indirect], axis=1)


class _FoldLearner:
    """A `Learner` of the scores of HTE, whose features are row indices of the scorer's sample."""

    def __init__(self, study: Study, scorer: DoublyRobustScorer) -> None:
        self._study = study
        self._scorer = scorer

    def fit(self, training: Array, target: None) -> None:
        study, design, scorer = self._study, self._study.design, self._scorer
        outcome_model = fit_outcome_model(study, scorer.sample[training])
        predict_means = partial(outcome_model.predict_means, scorer.sample)
        control_means = predict_means(design.control)
        outcomes = scorer.outcome.compute_pseudo_outcomes(predict_means())
        indirect_scores = [scorer.compute_scores(each, training) for each in control_means]
        remainder_scores = [
            scorer.compute_scores(each, training) for each in outcomes - control_means
        ]
        indirect_features = _select_features(design, scorer.moderator_encoder, is_indirect=True)
        direct_features = _select_features(design, scorer.moderator_encoder, is_indirect=False)
        has_interaction = indirect_features is not None and (
            not design.spec.outcome.family.is_linear
            or study.estimator.outcome.is_treatment_modifier.any()
        )
        components, total_scores = [], []
        for arm, treated in enumerate(design.treated):
            fit_component = partial(self._fit_component, training, arm)
            for level, difference in enumerate(predict_means(treated) - control_means):
                indirect = fit_component(indirect_scores[level], indirect_features)
                remainder = fit_component(remainder_scores[level], direct_features)
                interaction = _ZERO_COMPONENT
                if has_interaction:
                    scores = scorer.compute_scores(difference, training)
                    interaction = fit_component(scores, direct_features)
                components.append([indirect, remainder, interaction])
                total_scores.append(indirect_scores[level][arm] + remainder_scores[level][arm])
        self.model = _FoldModel(components, len(outcomes))
        self._total_scores = np.array(total_scores).T

    def predict(self, row_indices: Array) -> Array:
        return self._total_scores[row_indices]

    def _fit_component(
        self, training: Array, arm: int, scores: Array, feature_indices: Array | None
    ) -> _Component:
        if feature_indices is None:
            return _ZERO_COMPONENT
        scorer, sample = self._scorer, self._scorer.sample
        features = scorer.moderator_features[:, feature_indices]
        weights = sample.weights * scorer.treatment_model.precisions[arm]
        task = RegressionTask(features, scores[arm], weights, sample.cluster_labels)
        ensemble = fit_ensemble(task[training], sample.design.options.seed)
        # Without the intercept, a constant ensemble's deviations are exactly zero.
        offset = np.average(ensemble.predict(features) - ensemble.intercept, weights=sample.weights)
        return _Component(feature_indices, ensemble, ensemble.intercept + offset)


@dataclass(frozen=True, eq=False)
class CateModel:
    """A model for each fold, and the held-out scores that validate them."""

    study: Study
    sample: AnalysisSample
    encoder: FeatureEncoder  # of the moderators
    folds: Array  # of each stored row of the study
    fold_models: list[_FoldModel]
    scores: Array  # (comparisons, n): out-of-fold doubly robust scores of HTE

    @cached_property
    def averages(self) -> Array:
        """(comparisons, 3, 1): the average effects, which all folds share.

        A fold model's own average is negatively correlated with the effect in its held-out fold. It
        would rank the folds in reverse, and make a policy depend on a row's fold.
        """
        return np.mean([model.averages for model in self.fold_models], axis=0)

    def predict_effects(self, values: Array, study_indices: Array) -> Array:
        """Return HTE, HDE and HIE (comparisons, 3, n) for coded values (n, variables).

        A row of the study is predicted out of fold, and any other by the mean of the fold models.
        """
        is_new = study_indices == OUT_OF_SAMPLE
        return self._predict_in_folds(
            values, np.where(is_new, OUT_OF_SAMPLE, self.folds[study_indices])
        )

    @cached_property
    def hte_by_fold(self) -> Array:
        """(comparisons, n, folds): each fold model's prediction of HTE for each row of the sample."""
        predictions = [
            self._predict_in_folds(self.sample.values, np.full(len(self.sample), fold))[:, 0]
            for fold in range(len(self.fold_models))
        ]
        return np.stack(predictions, axis=2)

    def select_out_of_fold(self, by_fold: Array) -> Array:
        """Reduce (..., n, folds) to (..., n), by taking the model that held out each row."""
        return by_fold[..., np.arange(len(self.sample)), self.folds[self.sample.indices]]

    def _predict_in_folds(self, values: Array, folds: Array) -> Array:
        def predict_block(block: slice) -> Array:
            features = self.encoder.encode_values(values[block])
            is_new = folds[block] == OUT_OF_SAMPLE
            weights = np.where(is_new, 1 / len(self.fold_models), 1.0)
            deviations = np.zeros((len(self.scores), len(EFFECTS), len(features)))
            for fold, model in enumerate(self.fold_models):
                if (mask := (folds[block] == fold) | is_new).any():
                    deviations[:, :, mask] += weights[mask] * model.predict_deviations(
                        features[mask]
                    )
            return self.averages + deviations

        blocks = run_blocks(
            predict_block,
            split_range(len(values), _ROWS_PER_BLOCK),
            self.study.estimator.n_jobs,
            self.study.estimator.get_progress_label("Predictions"),
        )
        empty = np.empty((len(self.scores), len(EFFECTS), 0))
        return np.concatenate([empty, *(effects for _, effects in blocks)], axis=2)


def fit_cate_model(study: Study) -> CateModel:
    """Cross-fit the DR-learner."""
    with limit_blas_threads():
        sample = build_analysis_sample(study.design)
        folds = assign_study_folds(sample, _FOLD_COUNT)
        scorer = DoublyRobustScorer(sample)
    learners, scores = cross_fit(
        partial(_FoldLearner, study, scorer),
        np.arange(len(sample)),
        None,
        folds[sample.indices],
        progress=study.estimator.get_progress_label("Folds"),
    )
    fold_models = [learner.model for learner in learners]
    return CateModel(study, sample, scorer.moderator_encoder, folds, fold_models, scores.T)


def _select_features(design: Design, encoder: FeatureEncoder, is_indirect: bool) -> Array | None:
    """Return the indices of the features that may moderate the indirect or the direct path.

    Returns None if the forbidden edges remove the path itself.
    """
    spec, moderators = design.spec, design.options.moderators
    outcome_node, is_allowed = len(spec.mediators), design.constraints.width > 0
    is_on_path = is_allowed[:outcome_node].any(axis=0) if is_indirect else is_allowed[outcome_node]
    treatment_terms = [
        term for term in compress(spec.terms, is_on_path) if spec.treatment.name in term.variables
    ]
    if not treatment_terms:
        return None
    if not has_nonlinear_effects(spec):
        moderators = [m for m in moderators if any(m in term.variables for term in treatment_terms)]
    indices = [spec.variable_index[name] for name in moderators]
    return np.flatnonzero(np.isin(encoder.variable_indices, indices))
