"""Forward selection of the terms that the paper's equations omit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hcgpy import limits
from hcgpy.arguments.combinations import is_allowed
from hcgpy.design.build import apply_form
from hcgpy.design.design import Design
from hcgpy.estimators import select_estimator
from hcgpy.functional_form.candidates import MAX_SATURATED_VALUES, Candidate, list_candidates
from hcgpy.functional_form.derived_designs import (
    add_cluster_means,
    mask_observed_rows,
    take_complete_rows,
)
from hcgpy.functional_form.families import test_family_assumptions
from hcgpy.functional_form.thresholds import BORDERLINE_RATIO, THRESHOLDS, allocate_thresholds
from hcgpy.functional_form.working_models import CandidateTest, WorkingModels
from hcgpy.messages import format_setting
from hcgpy.model.coding import build_request
from hcgpy.model.terms import CLUSTER_MEAN_ROLES, Evidence, FunctionalForm, Spline
from hcgpy.numerics.moments import pack_moments, unpack_moments
from hcgpy.regression.stepwise import select_forward

# Against overfitting, each added column needs this many rows, or half as many events, beyond those
# for the paper's columns.
ROWS_PER_COLUMN = 8
# Each added column slows every resample, and needs room in the model matrix.
MAX_ADDED_COLUMNS = 80
# To bound its time, the search starts on a subsample of this size. It ends on one whose candidate
# columns have about this many elements.
_INITIAL_ROW_COUNT, _MAX_TESTED_ELEMENTS = 20_000, 25_000_000
# A candidate with a larger p-value rarely passes later, so only the last step tests it again.
_SHORTLIST_P_VALUE = 0.25
# Every resample fits the borderline terms, so they are limited to this many columns.
_MAX_BORDERLINE_COLUMNS = 3
# Of the terms that pass but cannot be added, this many are reported, at this familywise level.
_MAX_REPORTED_TERMS, _REPORTED_LEVEL = 3, 0.01
# Relaxing a family's assumption adds parameters but no columns, so it gets this multiple of the budget.
_RELAXATION_BUDGET_FACTOR = 4
# The summary says that the data were too few if the budget is below this, as for a spline of 5 knots.
_MIN_COLUMN_BUDGET = 3


class FormSearch:
    """The state of the search for a functional form."""

    def __init__(self, design: Design) -> None:
        self.design = design  # without the form, but with the cluster means once they are added
        self.form = FunctionalForm()
        self.selected: list[Candidate] = []
        self.omitted: list[Evidence] = []  # terms that passed their tests, but could not be added
        self.models = WorkingModels(take_complete_rows(design, _INITIAL_ROW_COUNT))
        self._tests: dict[Candidate, CandidateTest] = {}  # the latest
        self._thresholds: dict[Candidate, float] = {}
        self._allows_mediator_terms = can_add_mediator_terms(design)
        self._column_budget = _compute_column_budget(design)
        self._searched_row_count = self.models.design.sample.n_obs

    def test_cluster_means(self) -> None:
        """Add the cluster means if those of the treatment or the mediators are significant."""
        extended = add_cluster_means(self.design, self._allows_mediator_terms)
        if extended is None:
            return
        spec, subsample = extended.spec, take_complete_rows(extended, _INITIAL_ROW_COUNT)
        means = [v for v in spec.variables if v.role in CLUSTER_MEAN_ROLES]
        treatment_means = [
            v for v in means if spec.treatment.name in v.name and v.role == CLUSTER_MEAN_ROLES[0]
        ]
        mediator_means = [v for v in means if v.role == CLUSTER_MEAN_ROLES[1]]
        tests = []
        for variables, models in (
            (treatment_means, self.models.outcome + self.models.mediators),
            (mediator_means, self.models.outcome),
        ):
            if variables:
                columns = subsample.data.standardized.T[
                    [spec.get_columns(v).start for v in variables], None
                ]
                tests += [
                    test._replace(p_value=test.p_value * len(variables))
                    for test in self.models.test_columns(models, columns)
                ]
        best, threshold = min(tests, default=None), THRESHOLDS["cluster means"].individual
        if best is None or best.p_value >= threshold:
            return
        label = f"the means within each cluster of {self.design.options.cluster}"
        evidence = Evidence("cluster means", [], label, best.equation, best.p_value, threshold)
        if len(means) > min(self._column_budget, self.design.sample.n_clusters // 2):
            self.omitted.append(evidence)
            return
        self.design, self.form = extended, FunctionalForm(evidence=[evidence])
        self._column_budget -= len(means)
        self.models = WorkingModels(subsample)

    def select_terms(self) -> None:
        """Add splines and interactions, first on a small subsample and then on a large one."""
        models = self.models
        candidates = list_candidates(
            models.design.spec, models.design.data.values, models.select_paired_variables()
        )
        candidates = [c for c in candidates if self._allows_mediator_terms or not c.has_mediator]
        self._thresholds = allocate_thresholds(
            candidates, models.find_confounders(), models.relevance
        )
        self._run_forward_selection(candidates)
        max_rows = _MAX_TESTED_ELEMENTS // (2 * len(candidates) + self.design.spec.n_columns)
        if min(max_rows, self.design.sample.n_stored) > 2 * _INITIAL_ROW_COUNT:
            subsample = take_complete_rows(self.design, max_rows)
            self.models = WorkingModels(
                apply_form(subsample, self.form) if self.selected else subsample
            )
            self._searched_row_count = subsample.sample.n_obs
            self._run_forward_selection(candidates)
        rejected = [
            candidate.build_evidence(test.equation, test.p_value)
            for candidate in self._rank_significant()
            if (test := self._tests[candidate]).p_value * len(self._tests) < _REPORTED_LEVEL
        ]
        self.omitted += rejected[:_MAX_REPORTED_TERMS]

    def _run_forward_selection(self, candidates: list[Candidate]) -> None:
        """Each step tests a shortlist, and all candidates only if nothing on it can be added."""
        shortlist = candidates

        def rank_candidates(selected: list[Candidate]) -> Iterator[Candidate]:
            nonlocal shortlist
            eligible = list(filter(self._is_eligible, candidates))
            shortlist = list(filter(self._is_eligible, shortlist))
            for tested in [shortlist, eligible] if len(shortlist) < len(eligible) else [eligible]:
                self._tests = self.models.test_candidates(tested)
                shortlist = [c for c in tested if self._tests[c].p_value < _SHORTLIST_P_VALUE]
                yield from self._rank_significant()

        select_forward(rank_candidates, try_add=self._try_add)

    def _rank_significant(self) -> list[Candidate]:
        """Rank the candidates that passed their latest tests, by p-value over threshold."""
        ratios = {c: t.p_value / self._get_threshold(c) for c, t in self._tests.items() if t.df}
        return sorted((c for c in ratios if ratios[c] < 1), key=ratios.__getitem__)

    def _get_threshold(self, candidate: Candidate) -> float:
        is_refinement = any(
            (c.kind, c.variables) == (candidate.kind, candidate.variables) for c in self.selected
        )
        return (
            THRESHOLDS["finer spline"].individual if is_refinement else self._thresholds[candidate]
        )

    def _is_eligible(self, candidate: Candidate) -> bool:
        """Whether it is still to be tested. The finest splines are only once a coarser one is added."""
        factor = candidate.factors[0]
        if candidate in self.selected or not isinstance(factor, Spline):
            return candidate not in self.selected
        knot_count = max(
            (len(s.knots) for s in self.form.splines if s.name == factor.name), default=0
        )
        is_spanned = not candidate.is_interaction and knot_count >= len(factor.knots)
        return not is_spanned and (knot_count > 0 or len(factor.knots) <= MAX_SATURATED_VALUES)

    def _try_add(self, candidate: Candidate) -> bool:
        """Add a candidate and its lower-order terms, if the budget allows and the rank stays full."""
        splines = {spline.name: spline for spline in self.form.splines}
        for factor in candidate.factors:
            if isinstance(factor, Spline):
                present = splines.get(factor.name, factor)
                splines[factor.name] = max(present, factor, key=lambda spline: len(spline.knots))
        names = [factor.name for factor in candidate.factors]
        interactions = self.form.interactions + [
            names[:stop]
            for stop in range(2, len(names) + 1)
            if names[:stop] not in self.form.interactions
        ]
        form = replace(self.form, splines=list(splines.values()), interactions=interactions)
        if all(evidence.label != candidate.label for evidence in form.evidence):
            test, threshold = self._tests[candidate], self._get_threshold(candidate)
            evidence = candidate.build_evidence(test.equation, test.p_value, threshold)
            form = replace(form, evidence=[*form.evidence, evidence])
        current = self.models.design
        added_count = replace(current.spec, form=form).n_columns - current.spec.n_columns
        if not 0 < added_count <= self._column_budget:
            return False
        extended = apply_form(current, form)
        if not has_full_rank(extended):
            return False
        self.form, self.models = form, WorkingModels(extended, self.models)
        self.selected.append(candidate)
        self._column_budget -= added_count
        return True

    def find_borderline_terms(self) -> list[Evidence]:
        """Find the interactions with a mediator that failed their tests most narrowly."""
        sample, options = self.design.sample, self.design.options
        if (
            not options.n_boot
            or options.debias != "full"
            or self._searched_row_count < sample.n_obs / 2
        ):
            return []
        ratios = {
            candidate: test.p_value / self._thresholds[candidate]
            for candidate, test in self._tests.items()
            if candidate.has_mediator and candidate.is_interaction and test.df
        }
        borderline, budget = [], min(self._column_budget, _MAX_BORDERLINE_COLUMNS)
        for candidate in sorted(ratios, key=ratios.__getitem__):
            test, threshold = self._tests[candidate], self._thresholds[candidate]
            is_borderline = 1 <= ratios[candidate] < BORDERLINE_RATIO
            if is_borderline and len(self.models.build_columns(candidate)) == test.df <= budget:
                borderline.append(candidate.build_evidence(test.equation, test.p_value, threshold))
                budget -= test.df
        return borderline

    def test_family_assumptions(self) -> None:
        """Relax the assumption of proportional hazards or odds where a test rejects it."""
        spec, budget = self.design.spec, _RELAXATION_BUDGET_FACTOR * max(self._column_budget, 0)
        for evidence in test_family_assumptions(self.models.design):
            parameter_count = 0
            if evidence.kind == "proportional odds":
                level_count = spec.variables[spec.variable_index[evidence.equation]].family.n_states
                parameter_count = (level_count - 2) * spec.n_columns
            if (
                evidence.p_value < THRESHOLDS[evidence.kind].individual
                and parameter_count <= budget
            ):
                self.form = replace(self.form, evidence=[*self.form.evidence, evidence])

    def test_heteroscedasticity(self) -> None:
        """Under g-computation, find the mediators whose errors differ between treatment conditions."""
        if self.design.spec.is_linear_in_errors:
            return
        p_values, relevance = self.models.test_heteroscedasticity(), self.models.relevance
        total = sum(relevance[name] for name in p_values)
        for name, p_value in p_values.items():
            if p_value < THRESHOLDS["heteroscedasticity"].allocate_level(relevance[name] / total):
                evidence = Evidence("spread", [name], f"a changing spread of {name}", name, p_value)
                names = [*self.form.heteroscedastic, name]
                self.form = replace(
                    self.form, heteroscedastic=names, evidence=[*self.form.evidence, evidence]
                )

    def list_notes(self) -> list[str]:
        """List the summary's sentences on the limits of this search."""
        notes, row_count = [], self.design.sample.n_obs
        if not self._allows_mediator_terms:
            notes.append(
                f"With {format_setting('missing', 'ml')}, no spline or interaction of a mediator "
                "can be added."
            )
        if self._column_budget < _MIN_COLUMN_BUDGET:
            notes.append("There are too few rows or events to add more terms.")
        if self._searched_row_count < row_count / 2 and row_count > _INITIAL_ROW_COUNT:
            notes.append(f"It was learned from {self._searched_row_count:,} of the rows.")
        return notes


def can_add_mediator_terms(design: Design) -> bool:
    """Whether the options allow interactions with a mediator, and so any learned term in one."""
    options = replace(design.options, interactions=["treatment:mediator"])
    return is_allowed(build_request(options, design.spec.variables))


def can_be_searched(design: Design) -> bool:
    """Whether the complete rows alone identify the paper's equations."""
    has_enough_rows = mask_observed_rows(design).sum() > design.spec.n_columns + ROWS_PER_COLUMN
    return bool(has_enough_rows) and has_full_rank(take_complete_rows(design, _INITIAL_ROW_COUNT))


def has_full_rank(design: Design) -> bool:
    """Whether the model matrix passes the test of rank that each resample must pass."""
    matrix = design.data.standardized
    gram = (matrix.T * design.sample.weights) @ matrix
    return bool(
        unpack_moments(pack_moments(gram[None]), design.spec.n_columns).collinear_column[0] < 0
    )


def _compute_column_budget(design: Design) -> int:
    """Return the number of columns that may be added."""
    spec, data = design.spec, design.data
    row_count = (
        float(mask_observed_rows(design).sum()) * design.sample.n_obs / design.sample.n_stored
    )
    shares, outcome = np.full((1, len(data.values)), 1 / len(data.values)), spec.outcome
    rate = outcome.family.compute_event_rate(data.get_response(spec.outcome_equation), shares)
    effective_size = row_count if rate is None else row_count * min(1, 2 * float(rate[0]))
    max_columns = min(limits.MAX_COLUMNS, select_estimator(design).get_max_columns(design))
    affordable = (effective_size - spec.n_columns) / ROWS_PER_COLUMN
    return int(min(affordable, MAX_ADDED_COLUMNS, max_columns - spec.n_columns))
