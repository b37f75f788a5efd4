"""The working models of the search for a functional form, and the score tests of candidates."""

import math
from collections import Counter, defaultdict
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from hcgpy.design.design import Design
from hcgpy.families.binary import Bernoulli
from hcgpy.functional_form.candidates import MAX_PAIRED_VARIABLES, Candidate
from hcgpy.model.terms import BASELINE_ROLES, Factor
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array, split_range
from hcgpy.regression.equation import FittedEquation, fit_equation
from hcgpy.regression.least_squares import fit_least_squares
from hcgpy.regression.likelihood import Likelihood
from hcgpy.regression.sandwich import Clusters
from hcgpy.regression.score_test import ScoreTest

# Candidates' columns are built in blocks of about this many elements, which fit the cache. A block
# has at least so many columns, or reading the design matrix would take most of the time.
_BLOCK_SIZE, _MIN_BLOCK_COLUMNS = 2**19, 8
# A covariate is a confounder if it is correlated with the treatment at the two-sided 1% level.
_CONFOUNDER_Z = 2.58
# Each mediator gets this fraction of the mean relevance, as the treatment may change only its variance.
_BASE_RELEVANCE = 0.05
# Standardized residuals are winsorized here, so that no outlier decides a test of heteroscedasticity.
_WINSORIZING_LIMIT = 4
# The Bonferroni weights of the tests of heteroscedasticity: of the scale by treatment, which matters
# most, of the skewness by treatment, and of the scale by moderator.
_SCALE_WEIGHT, _SKEWNESS_WEIGHT, _MODERATOR_WEIGHT = 0.7, 0.2, 0.1


class CandidateTest(NamedTuple):
    """The strongest evidence for a candidate in any equation."""

    p_value: (
        float  # Bonferroni-adjusted for the number of mediators, if the equation is a mediator's
    )
    equation: str
    df: int  # the candidate's columns that are not redundant


class NullModels(NamedTuple):
    """A score test, with the name of the equation of each of its models."""

    names: list[str]
    score_test: ScoreTest


class WorkingModels:
    """The equations of a design whose rows are complete.

    They need no order of the mediators: the treatment is regressed on the baseline columns, each
    mediator on all columns that precede the mediators, and the outcome on all columns.
    """

    def __init__(self, design: Design, previous: WorkingModels | None = None) -> None:
        """What has not changed is reused from `previous`, which has the same rows and fewer terms."""
        self.design = design
        self._spec = spec = design.spec
        self._weights = design.sample.weights
        self._clusters = Clusters(design.sample.units) if design.sample.n_clusters else None
        self._columns = np.ascontiguousarray(design.data.standardized.T)
        adjusted = np.flatnonzero(spec.roles != "context")
        self._baseline = self._columns[[*adjusted[adjusted < spec.n_baseline], -1]]
        self._premediator = self._columns[[*adjusted[adjusted < spec.n_premediator], -1]]
        self._bases: dict[tuple[str, int], Array] = previous._bases if previous else {}
        self._treatment: list[NullModels] | None = None
        if previous and len(previous._baseline) == len(self._baseline):
            self._treatment = previous._treatment

    def test_candidates(
        self, candidates: list[Candidate], include_treatment: bool = True
    ) -> dict[Candidate, CandidateTest]:
        """Test each candidate in the equations that it would enter, optionally but the treatment's."""
        groups = defaultdict(list)
        for candidate in candidates:
            width = math.prod(len(self._get_basis(factor)) for factor in candidate.factors)
            groups[candidate.kind == "baseline", candidate.has_mediator, width].append(candidate)
        block_columns = max(
            _BLOCK_SIZE // len(self._weights), self._spec.n_columns // 2, _MIN_BLOCK_COLUMNS
        )
        tests: dict[Candidate, CandidateTest] = {}
        for (is_baseline, has_mediator, width), group in groups.items():
            models = self.outcome if has_mediator else self.outcome + self.mediators
            models = models + self.treatment if is_baseline and include_treatment else models
            for block in split_range(len(group), block_columns // width):
                columns = np.stack([self.build_columns(candidate) for candidate in group[block]])
                tests |= zip(group[block], self.test_columns(models, columns), strict=True)
        return {candidate: tests[candidate] for candidate in candidates}

    def test_columns(self, models: list[NullModels], columns: Array) -> list[CandidateTest]:
        """Test groups of columns (groups, width, n), with the df that they have in the first model."""
        p_values, dfs = zip(*(m.score_test.test_columns(columns) for m in models), strict=True)
        names = [name for model in models for name in model.names]
        mediators = set(self.design.options.mediators)
        repeats = Counter(names)  # A nominal variable has a model for each linear predictor.
        test_counts = [
            repeats[name] * (len(mediators) if name in mediators else 1) for name in names
        ]
        adjusted = np.minimum(np.hstack(p_values) * test_counts, 1)
        return [
            CandidateTest(adjusted[group, best], names[best], dfs[0][group])
            for group, best in enumerate(adjusted.argmin(axis=1))
        ]

    def build_columns(self, candidate: Candidate) -> Array:
        """Build a candidate's columns (width, n) from the standardized columns of its factors."""
        bases = [self._get_basis(factor) for factor in candidate.factors]
        return reduce(lambda a, b: (a[:, None] * b).reshape(-1, a.shape[-1]), bases)

    def _get_basis(self, factor: Factor) -> Array:
        if isinstance(factor, Variable):
            columns = self._columns[self._spec.get_columns(factor)]
            return columns[:1] if factor.role == "mediator" and factor.knots else columns
        key = factor.name, len(factor.knots)
        if key not in self._bases:
            basis = factor.evaluate_basis(self.design.data.get_coded(factor.variable)).T
            basis = basis - basis.mean(axis=1, keepdims=True)
            self._bases[key] = basis / np.sqrt(np.vecdot(basis, basis) / basis.shape[1])[:, None]
        return self._bases[key]

    @property
    def treatment(self) -> list[NullModels]:
        """A logit model for each arm, or a linear model of a continuous treatment."""
        self._treatment = self._treatment or self._fit_treatment()
        return self._treatment

    def _fit_treatment(self) -> list[NullModels]:
        treatment = self._spec.treatment
        if not treatment.levels:
            dose = self._columns[self._spec.node_columns[-1:]]
            return [NullModels([treatment.name], self._fit_linear(self._baseline, dose))]
        arms, models = self.design.data.get_coded(treatment.name), []
        for arm in range(1, len(treatment.levels)):
            equation = self._fit_nonlinear(
                self._baseline, Bernoulli(1.0 * (arms == arm)[None], "logit")
            )
            models += _build_null_models(treatment.name, equation)
        return models

    @cached_property
    def mediators(self) -> list[NullModels]:
        """Each mediator's model, and that of their joint contribution to the outcome, which HIE needs."""
        spec, models = self._spec, []
        linear = [i for i in range(len(spec.mediators)) if i not in spec.nonlinear_mediators]
        names = [spec.mediators[i].name for i in linear]
        responses = self._columns[spec.node_columns[linear]]
        main_effects = [
            column
            for term in spec.terms[spec.first_mediator_term :]
            if len(term.factors) == 1
            for column in range(term.start, term.columns.stop)
        ]
        if len(main_effects) > 1 and not spec.nonlinear_mediators:
            names.append("the mediators together")
            contribution = self._outcome_fit[1][main_effects] @ self._columns[main_effects]
            responses = np.vstack([responses, contribution])
        if names:
            models.append(NullModels(names, self._fit_linear(self._premediator, responses)))
        for node in spec.nonlinear_mediators:
            equation = self._fit_nonlinear(
                self._premediator, self.design.data.build_likelihood(node)
            )
            models += _build_null_models(spec.mediators[node].name, equation)
        return models

    @property
    def outcome(self) -> list[NullModels]:
        """The outcome's model."""
        return self._outcome_fit[0]

    @cached_property
    def _outcome_fit(self) -> tuple[list[NullModels], Array]:
        """The outcome's model, and the coefficients of its first linear predictor."""
        outcome, response = self._spec.outcome, self._columns[-2]
        columns = np.delete(self._columns, -2, axis=0)
        if outcome.family.is_linear:
            test = self._fit_linear(columns, response[None])
            return [NullModels([outcome.name], test)], test.projection.compute_coefficients(
                response
            )
        likelihood = self.design.data.build_likelihood(len(self._spec.mediators))
        equation = self._fit_nonlinear(columns, likelihood)
        return _build_null_models(outcome.name, equation), equation.coefficients[0]

    def _fit_linear(self, columns: Array, responses: Array) -> ScoreTest:
        return ScoreTest.from_least_squares(columns.T, responses, self._weights, self._clusters)

    def _fit_nonlinear(self, columns: Array, likelihood: Likelihood) -> FittedEquation:
        return fit_equation(
            likelihood, np.ascontiguousarray(columns.T), self._weights, self._clusters
        )

    def select_paired_variables(self) -> list[Variable]:
        """Select the baseline variables to interact: those most correlated with any later variable."""
        spec = self._spec
        baseline = [variable for variable in spec.variables if variable.role in BASELINE_ROLES]
        if len(baseline) <= MAX_PAIRED_VARIABLES:
            return baseline
        products = self._columns[: spec.n_baseline] @ self._columns[spec.node_columns].T
        strongest = sorted(baseline, key=lambda v: -np.abs(products[spec.get_columns(v)]).max())
        return [variable for variable in baseline if variable in strongest[:MAX_PAIRED_VARIABLES]]

    def find_confounders(self) -> set[str]:
        """Find the covariates whose marginal correlation with the treatment is significant."""
        spec, weights = self._spec, self._weights
        arms = self._columns[spec.node_columns[len(spec.endogenous) :]]
        products = self._columns[: spec.n_baseline] * weights @ arms.T
        z = np.abs(products).max(axis=1, initial=0) / np.sqrt(weights @ weights)
        covariates = spec.get_variables_by_role("covariate")
        return {v.name for v in covariates if z[spec.get_columns(v)].max() > _CONFOUNDER_Z}

    @cached_property
    def relevance(self) -> dict[str, float]:
        """For each mediator, the likelihood-ratio statistic of the treatment in its equation.

        It measures how much misspecifying the mediator could matter. It is ancillary to the tests of
        the mediator's terms, so it may weight their thresholds.
        """
        spec, weights = self._spec, self._weights
        responses = self._columns[spec.mediator_columns]
        restricted, full = (
            (responses - fit_least_squares(columns.T, responses.T, weights).T @ columns) ** 2
            @ weights
            for columns in (self._baseline, self._premediator)
        )
        statistics = np.bincount(spec.column_mediators, len(weights) * np.log(restricted / full))
        statistics += _BASE_RELEVANCE * statistics.mean()
        return dict(zip(self.design.options.mediators, statistics.tolist(), strict=True))

    def test_heteroscedasticity(self) -> dict[str, float]:
        """Return each linear mediator's p-value for errors whose scale and skewness are constant."""
        spec = self._spec
        names = [mediator.name for mediator in spec.mediators if mediator.family.is_linear]
        if not names:
            return {}
        errors = self.mediators[0].score_test.residuals[: len(names)] / self._weights
        errors /= np.sqrt(np.mean(errors**2, axis=1, keepdims=True))
        errors = np.clip(errors, -_WINSORIZING_LIMIT, _WINSORIZING_LIMIT)
        scale, skewness = np.abs(errors), np.abs(errors) * errors
        arms = self._columns[spec.get_columns(spec.treatment)][None]
        p_values = [
            self._fit_linear(self._baseline, responses).test_columns(arms)[0][0] / weight
            for responses, weight in ((scale, _SCALE_WEIGHT), (skewness, _SKEWNESS_WEIGHT))
        ]
        if len(moderators := np.flatnonzero(spec.roles == "moderator")):
            test = self._fit_linear(np.delete(self._premediator, moderators, axis=0), scale)
            by_moderator = test.test_columns(self._columns[moderators, None])[0]
            p_values.append(by_moderator.min(axis=0) * len(moderators) / _MODERATOR_WEIGHT)
        return dict(zip(names, np.min(p_values, axis=0, initial=1).tolist(), strict=True))


def _build_null_models(name: str, equation: FittedEquation) -> list[NullModels]:
    return [NullModels([name], test) for test in equation.build_score_tests()]
