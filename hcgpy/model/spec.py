"""The model specification: named equations over terms, and the columns of the model matrix D.

The columns are the baseline, the treatment and its interactions, the mediators, their interactions,
and the outcome.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hcgpy.model.equations import EquationSpec, build_equations
from hcgpy.model.terms import (
    Factor,
    FunctionalForm,
    Term,
    get_variable_name,
    index_factors,
    make_terms,
)
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array, make_slices

# Among the columns that come before the mediators, the index of the column of ones that follows them.
INTERCEPT = -1


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """The `equations` of a model, with the scaling that turns coded values into the columns of D.

    A *basic* column is one that is not an interaction. It is measured from its `origin`, the mean or
    zero, before interactions are formed. The solvers see every column less `shift` and divided by
    `scale`, which only improves conditioning.
    """

    variables: list[Variable]
    interactions: list[str]
    form: FunctionalForm
    center: bool
    mean: Array  # of the basic columns
    sd: Array
    # (d, d): P in the penalty βᵀPβ on every equation's slopes in the standardized columns. It is added
    # to XᵀWX, or to the information, under weights of mean 1. It is zero for every response's column.
    penalty: Array | None = None

    # Terms and columns

    @cached_property
    def all_terms(self) -> list[Term]:
        """The terms, with the outcome as the last."""
        return make_terms(self.variables, self.interactions, self.form)

    @cached_property
    def terms(self) -> list[Term]:
        """The possible parents: every term but the outcome."""
        return [term for term in self.all_terms if term.role != "outcome"]

    @cached_property
    def labels(self) -> list[str]:
        """The name of each column."""
        return [label for term in self.all_terms for label in term.labels]

    @cached_property
    def n_columns(self) -> int:
        """d, the number of columns."""
        return len(self.labels)

    @cached_property
    def column_terms(self) -> Array:
        """(d,): the term of each column. The outcome's is one past the last."""
        widths = [len(term.labels) for term in self.all_terms]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def term_starts(self) -> Array:
        """(terms,): each term's first column."""
        return np.array([term.start for term in self.terms])

    @cached_property
    def roles(self) -> Array:
        """(d,): the role of each column. The spline basis of a mediator has the role "modifier"."""
        roles = np.array([term.role for term in self.all_terms])[self.column_terms]
        for mediator in self.mediators:
            if mediator.knots:
                roles[self.get_columns(mediator)][1:] = "modifier"
        return roles

    @cached_property
    def is_added(self) -> Array:
        """(d,) bool: the columns that the learned functional form added."""
        return np.array([term.is_added for term in self.all_terms])[self.column_terms]

    @cached_property
    def is_borderline(self) -> Array:
        """(terms,) bool: those of `FunctionalForm.borderline`."""
        borderline = [evidence.factors for evidence in self.form.borderline]
        return np.array([t.is_added and list(t.factors) in borderline for t in self.terms])

    @cached_property
    def _columns(self) -> dict[tuple[str, ...], slice]:
        return {term.factors: term.columns for term in self.all_terms}

    def get_columns(self, factor: Factor) -> slice:
        """Return the columns of a variable or a spline in D."""
        return self._columns[factor.name,]

    @cached_property
    def basic_factors(self) -> list[Factor]:
        """The variables and splines that have columns, in the order of D."""
        named = index_factors(self.variables, self.form)
        return [named[term.factors[0]] for term in self.all_terms if len(term.factors) == 1]

    @cached_property
    def interaction_columns(self) -> Array:
        """(interactions, 3): each interaction column, and the two earlier ones that it multiplies."""
        triples = []
        for term in self.terms:
            if len(term.factors) > 1:
                left, right = self._columns[term.factors[:-1]], self._columns[term.factors[-1:]]
                right_width = len(term.labels) // (left.stop - left.start)
                for k in range(len(term.labels)):
                    pair = left.start + k // right_width, right.start + k % right_width
                    triples.append((term.start + k, *pair))
        return np.array(triples, int).reshape(-1, 3)

    def expand_term_widths(self, width: Array) -> Array:
        """Mask (..., d) the first `width` (..., terms) columns of each term, and never the outcome."""
        term = np.minimum(self.column_terms, len(self.terms) - 1)
        return np.arange(self.n_columns) - self.term_starts[term] < width[..., term]

    # Variables

    def get_variables_by_role(self, role: str) -> list[Variable]:
        """Return the variables that have a role."""
        return [variable for variable in self.variables if variable.role == role]

    @cached_property
    def variable_index(self) -> dict[str, int]:
        """Each variable's column among the coded values, by name."""
        return {variable.name: k for k, variable in enumerate(self.variables)}

    @cached_property
    def treatment(self) -> Variable:
        """The treatment."""
        return self.get_variables_by_role("treatment")[0]

    @cached_property
    def mediators(self) -> list[Variable]:
        """The mediators, as they were listed."""
        return self.get_variables_by_role("mediator")

    @cached_property
    def outcome(self) -> Variable:
        """The outcome."""
        return self.get_variables_by_role("outcome")[0]

    @cached_property
    def endogenous(self) -> list[Variable]:
        """The mediators, then the outcome."""
        return [*self.mediators, self.outcome]

    def get_mean(self, variable: Variable) -> float:
        """Return the mean of a numeric variable."""
        column = self.get_columns(variable).start
        return float(self.origin[column] + self.shift[column])

    @cached_property
    def n_baseline(self) -> int:
        """The number of columns before the treatment's."""
        return self.get_columns(self.treatment).start

    @cached_property
    def n_premediator(self) -> int:
        """The number of columns before the mediators'."""
        return self.get_columns(self.mediators[0]).start

    @cached_property
    def first_mediator_term(self) -> int:
        """The term of the first mediator; the other mediators follow it."""
        return int(self.column_terms[self.n_premediator])

    @cached_property
    def mediator_columns(self) -> Array:
        """(c,): the mediators' own columns, one each unless a mediator has more than two levels."""
        return np.flatnonzero(self.roles == "mediator")

    @cached_property
    def column_mediators(self) -> Array:
        """(c,): the mediator that each of `mediator_columns` belongs to."""
        return self.column_terms[self.mediator_columns] - self.first_mediator_term

    @cached_property
    def mediator_slices(self) -> list[slice]:
        """Each mediator's slice of `mediator_columns`."""
        return make_slices(np.bincount(self.column_mediators).tolist())

    # Equations

    @cached_property
    def equations(self) -> list[EquationSpec]:
        """The equations of the mediators, the outcome and the treatment, which are the graph's nodes."""
        return build_equations(self.variables, self.all_terms)

    def get_equation(self, name: str) -> EquationSpec:
        """Return the equation of a variable, or the first if it has several."""
        return next(equation for equation in self.equations if equation.response.name == name)

    @cached_property
    def outcome_equation(self) -> EquationSpec:
        """The outcome's equation."""
        return self.get_equation(self.outcome.name)

    @cached_property
    def mediator_equations(self) -> list[EquationSpec]:
        """The mediators' equations."""
        return [equation for equation in self.equations if equation.role == "mediator"]

    @cached_property
    def nonlinear_equations(self) -> list[EquationSpec]:
        """The equations with a non-identity link, which must be fitted from rows."""
        return [equation for equation in self.equations if not equation.family.is_linear]

    @property
    def is_linear_in_errors(self) -> bool:
        """Whether mean potential outcomes follow from moments, with no need of each row's errors."""
        return not (self.nonlinear_equations or any(mediator.knots for mediator in self.mediators))

    # The dense view of the equations

    @cached_property
    def node_columns(self) -> Array:
        """(nodes,): each equation's `column`."""
        return np.array([equation.column for equation in self.equations])

    @cached_property
    def admissible_terms(self) -> Array:
        """(nodes, terms) bool: each equation's `terms`."""
        is_admissible = np.zeros((len(self.equations), len(self.terms)), bool)
        for equation in self.equations:
            terms = self.column_terms[[term.start for term in equation.terms]]
            is_admissible[equation.index, terms] = True
        return is_admissible

    @cached_property
    def nonlinear_nodes(self) -> list[int]:
        """The indices of `nonlinear_equations`."""
        return [equation.index for equation in self.nonlinear_equations]

    @cached_property
    def nonlinear_mediators(self) -> list[int]:
        """The indices of the mediators' equations among them."""
        return [e.index for e in self.nonlinear_equations if e.role == "mediator"]

    @cached_property
    def predictor_nodes(self) -> Array:
        """(predictors,): the node that each linear predictor belongs to."""
        return np.array([e.index for e in self.equations for _ in e.predictor_labels])

    @cached_property
    def first_predictors(self) -> Array:
        """(nodes,): each node's first linear predictor."""
        return np.array([equation.predictors.start for equation in self.equations])

    @cached_property
    def predictor_labels(self) -> list[str]:
        """The name of each linear predictor."""
        return [label for equation in self.equations for label in equation.predictor_labels]

    @cached_property
    def term_edges(self) -> Array:
        """(terms, terms) bool: the graph's nodes to whose edges each term is attributed.

        A term of the paper's model is a node itself. An added term is attributed to the maximal such
        terms that it contains: a spline to its variable, and an interaction to its factors.
        """
        counts_towards = np.diag([not term.is_added for term in self.terms])
        nodes = {k: set(term.variables) for k, term in enumerate(self.terms) if not term.is_added}
        for row, term in enumerate(self.terms):
            if term.is_added:
                parts = {k: names for k, names in nodes.items() if names <= set(term.variables)}
                for k, names in parts.items():
                    counts_towards[row, k] = not any(names < other for other in parts.values())
        return counts_towards

    # Origins and scales

    def _expand_basic_values(self, basic_values: Array) -> Array:
        """Expand values of the basic columns to a row of D, with zeros for the interactions."""
        row, basic = np.zeros(self.n_columns), np.ones(self.n_columns, bool)
        basic[self.interaction_columns[:, 0]] = False
        row[basic] = basic_values
        return row

    @cached_property
    def origin(self) -> Array:
        """(d,): what each basic column is measured from."""
        return self._expand_basic_values(self.mean * self.center)

    @cached_property
    def shift(self) -> Array:
        """(d,): each column's mean, if the factors of an interaction were independent."""
        shift = self._expand_basic_values(self.mean) - self.origin
        for interaction, left, right in self.interaction_columns:
            shift[interaction] = shift[left] * shift[right]
        return shift

    @cached_property
    def scale(self) -> Array:
        """(d,): each column's standard deviation, in the same approximation."""
        sd = self._expand_basic_values(self.sd)
        for interaction, left, right in self.interaction_columns:
            crossed = np.hypot(sd[left] * self.shift[right], self.shift[left] * sd[right])
            sd[interaction] = np.hypot(sd[left] * sd[right], crossed)
        return sd

    # From values to columns

    def encode_factor(self, factor: Factor, coded: Array) -> Array:
        """Return the columns of a variable or a spline, measured from their origins."""
        return factor.evaluate_basis(coded) - self.origin[self.get_columns(factor)]

    def build_matrix(self, values: Array) -> Array:
        """Build D (n, d) from coded values (n, variables)."""
        columns = np.empty((self.n_columns, len(values)))
        for factor in self.basic_factors:
            coded = values[:, self.variable_index[get_variable_name(factor)]]
            columns[self.get_columns(factor)] = self.encode_factor(factor, coded).T
        for interaction, left, right in self.interaction_columns:
            np.multiply(columns[left], columns[right], out=columns[interaction])
        return columns.T

    def build_standardized_matrix(self, values: Array) -> Array:
        """Build the matrix (n, d + 1) of D's standardized columns, followed by ones."""
        rows = np.ones((len(values), self.n_columns + 1))
        rows[:, :-1] = (self.build_matrix(values) - self.shift) / self.scale
        return rows

    def substitute_values(self, fixed: Mapping[str, Array], count: int) -> tuple[Array, Array]:
        """Express the pre-mediator columns and the intercept with variables `fixed` at `count` values.

        Each column is then a multiple of an original column or of the intercept. Returns the
        multipliers (count, n_premediator + 1) and those source columns (n_premediator + 1,).
        """
        multiplier = np.ones((count, self.n_premediator + 1))
        source = np.append(np.arange(self.n_premediator), INTERCEPT)
        for factor in self.basic_factors:
            if (name := get_variable_name(factor)) in fixed:
                columns = self.get_columns(factor)
                multiplier[:, columns] = self.encode_factor(factor, fixed[name])
                source[columns] = INTERCEPT
        is_premediator = self.interaction_columns[:, 0] < self.n_premediator
        for interaction, left, right in self.interaction_columns[is_premediator]:
            multiplier[:, interaction] = multiplier[:, left] * multiplier[:, right]
            if source[right] == INTERCEPT:
                source[interaction] = source[left]
            elif source[left] == INTERCEPT:
                source[interaction] = source[right]
        return multiplier, source
