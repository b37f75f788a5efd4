"""Recursive partitioning on doubly robust scores, for subgroups that differ in an effect."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from hcgpy.cate.analysis_sample import AnalysisSample
from hcgpy.cate.outcome_model import fit_outcome_model, get_selected_terms
from hcgpy.cate.rules import Condition, Rule
from hcgpy.cate.scores import DoublyRobustScorer
from hcgpy.inference.study import Study
from hcgpy.numerics.arrays import Array, split_range
from hcgpy.numerics.parallel import run_blocks
from hcgpy.sampling.folds import assign_folds, generate_random_keys

# The family-wise error rate over all splits and effects. It leaves a margin below 5%, since the
# sign-flip test is approximate.
_SIGNIFICANCE_LEVEL = 0.04
# With one more, the number of sign flips times the significance level is an integer.
_FLIP_COUNT = 499
# Clusters are pooled for the sign flips, so that their cost does not grow with the rows.
_MAX_POOLS = 512
# The flipped statistics are in single precision, so a tie needs a tolerance.
_TIE_TOLERANCE = 1e-5
# A longer rule is hard to interpret.
_MAX_CONDITIONS = 3
# A subgroup needs these among the searched rows, so that its equations can be fitted.
_MIN_ROWS_PER_ARM = 10
_MIN_EVENTS = 5
_MIN_CLUSTERS = 8


@dataclass(frozen=True, eq=False)
class Split:
    """The best of several candidate binary splits of a subgroup."""

    children: tuple[Rule, Rule]
    statistic: float  # the largest studentized difference, over the candidates and effects
    null_statistics: Array  # (flips,): the same maximum under each sign flip

    @property
    def p_value(self) -> float:
        """The max-t p-value, which is adjusted for all the candidates and effects."""
        exceedances = np.sum(self.null_statistics >= self.statistic * (1 - _TIE_TOLERANCE))
        return (1 + exceedances) / (1 + _FLIP_COUNT)


class SubgroupSearch:
    """Splits subgroups for as long as a max-t test with cluster-level sign flips is significant."""

    def __init__(self, study: Study, sample: AnalysisSample) -> None:
        self._progress_label = study.estimator.get_progress_label("Subgroups")
        self._sample = sample
        self._scores = np.vstack(list(_iterate_scores(study, sample)))
        spec, seed = sample.spec, study.design.options.seed
        self._pools = assign_folds(sample.cluster_labels, np.zeros(len(sample)), _MAX_POOLS, seed)
        self._pool_count = int(self._pools.max()) + 1
        # The folds and the calibration use the three seeds before this one.
        bits = generate_random_keys(_FLIP_COUNT * self._pool_count, seed + 3) >> np.uint64(63)
        self._signs = 2 * bits.astype(np.float32).reshape(_FLIP_COUNT, -1) - 1
        # Masks (n,) of rows, each with the number of them that a subgroup needs.
        arms = range(len(spec.treatment.levels or ()))
        events = sample.data.list_events(spec.outcome_equation)
        self._min_counts = [(sample.treatment == arm, _MIN_ROWS_PER_ARM) for arm in arms]
        self._min_counts += [(mask, _MIN_EVENTS) for _, mask in events]
        self._cache: dict[tuple[Rule, float], Split | None] = {}

    def partition_rows(self, max_groups: int, min_size: float) -> list[Rule]:
        """Return rules that partition the population, or none if no split is significant."""
        rules = [Rule()]
        while len(rules) < max_groups:
            significant = {
                k: split
                for k, rule in enumerate(rules)
                if (split := self.find_split(rule, min_size))
                and split.p_value <= _SIGNIFICANCE_LEVEL
            }
            if not significant:
                break
            best = max(significant, key=lambda k: significant[k].statistic)
            rules[best : best + 1] = significant[best].children
        return rules if len(rules) > 1 else []

    def find_split(self, rule: Rule, min_size: float) -> Split | None:
        """Return a subgroup's best split, or None if none has two children that can be fitted."""
        if (rule, min_size) not in self._cache:
            self._cache[rule, min_size] = self._search_moderators(rule, min_size)
        return self._cache[rule, min_size]

    def _search_moderators(self, rule: Rule, min_size: float) -> Split | None:
        spec, mask = self._sample.spec, rule.match_rows(self._sample.values)
        if mask.sum() < 2 * min_size:
            return None
        scores, weights = self._scores[:, mask], self._sample.weights[mask]
        residuals = weights * (scores - np.average(scores, axis=1, weights=weights)[:, None])
        conditions = list(rule.conditions)
        if len(conditions) < _MAX_CONDITIONS:
            moderators = spec.get_variables_by_role("moderator")
            conditions = [rule.get_condition(v, spec.variable_index[v.name]) for v in moderators]

        def search_block(block: slice) -> Split | None:
            return self._split_condition(rule, conditions[block.start], mask, residuals, min_size)

        blocks = run_blocks(search_block, split_range(len(conditions), 1), 1, self._progress_label)
        splits = [split for _, split in blocks if split]
        if not splits:
            return None
        best = max(splits, key=lambda split: split.statistic)
        return replace(best, null_statistics=np.max([s.null_statistics for s in splits], axis=0))

    def _split_condition(
        self, rule: Rule, condition: Condition, mask: Array, residuals: Array, min_size: float
    ) -> Split | None:
        """Return the best split on one moderator, given the weighted `residuals` of the rule's rows."""
        coded, pools = self._sample.values[mask, condition.variable_index], self._pools[mask]
        candidates = condition.list_splits(coded)
        if not candidates:
            return None
        # The rows of a bin are on the same side of every candidate.
        edges = np.array(condition.levels or [*(left.high for left, _ in candidates), np.inf])
        bins = np.searchsorted(edges, coded)
        is_left = 1.0 * np.array([left.match_values(edges) for left, _ in candidates]).T

        def sum_by_pool_and_bin(values: Array) -> Array:
            sums = np.bincount(pools * len(edges) + bins, values, self._pool_count * len(edges))
            return sums.reshape(self._pool_count, -1)

        sizes, is_valid = sum_by_pool_and_bin(np.ones(len(coded))), np.ones(len(candidates), bool)
        for side in (is_left, 1 - is_left):
            is_valid &= sizes.sum(axis=0) @ side >= min_size
            is_valid &= np.count_nonzero(sizes @ side, axis=0) >= _MIN_CLUSTERS
            for is_counted, min_count in self._min_counts:
                is_valid &= np.bincount(bins, is_counted[mask], len(edges)) @ side >= min_count
        if not is_valid.any():
            return None
        weights, is_left = self._sample.weights[mask], is_left[:, is_valid]
        left_shares = np.bincount(bins, weights, len(edges)) @ is_left / weights.sum()
        statistics, null_statistics = np.zeros(len(left_shares)), np.zeros(_FLIP_COUNT)
        for residual in residuals:
            influence = sum_by_pool_and_bin(residual) @ (is_left - left_shares)
            # The pooled variance is a floor. A small child may lack a skewed score's rare large
            # values, and then underestimates its own variance.
            floor = left_shares * (1 - left_shares) * (residual @ residual) + np.finfo(float).tiny
            influence /= np.sqrt(np.maximum(np.square(influence).sum(axis=0), floor))
            statistics = np.maximum(statistics, np.abs(influence.sum(axis=0)))
            flipped = self._signs @ influence.astype(np.float32)
            null_statistics = np.maximum(null_statistics, np.abs(flipped).max(axis=1))
        left, right = candidates[np.flatnonzero(is_valid)[statistics.argmax()]]
        children = rule.add_condition(left), rule.add_condition(right)
        return Split(children, float(statistics.max()), null_statistics)


def _iterate_scores(study: Study, sample: AnalysisSample) -> Iterator[Array]:
    """Yield scores (arms, n) of the total, indirect and remaining effects, and of each mediator's.

    Variables that are not parents of the outcome in the learned graph are fixed at their means.
    Otherwise the noise in a slope would make a pathway of any mediator that the treatment affects.
    """
    design, spec = study.design, study.design.spec
    scorer, outcome_model = DoublyRobustScorer(sample), fit_outcome_model(study, sample)
    predict_means = partial(outcome_model.predict_means, sample)
    selected_terms = compress(spec.terms, get_selected_terms(study))
    parents = {name for term in selected_terms for name in term.variables}
    unselected = {variable.name for variable in spec.variables} - parents - {spec.treatment.name}
    mediators = [name for name in design.options.mediators if name in parents]
    outcomes = scorer.outcome.compute_pseudo_outcomes(predict_means())
    responses = [outcomes]
    if mediators:
        control_means = predict_means(design.control, unselected)
        responses += [control_means, outcomes - control_means]
    for name in mediators if len(mediators) > 1 else ():
        responses.append(predict_means(design.control, unselected | set(mediators) - {name}))
    for response in np.vstack(responses):
        yield scorer.compute_scores(response, training=np.ones(len(sample), bool))
