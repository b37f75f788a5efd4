"""The terms of the equations: those of the paper's model, and those that a functional form adds."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np

from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.splines import PiecewiseCubic, build_natural_splines

BASELINE_ROLES = ("moderator", "covariate")
CLUSTER_MEAN_ROLES = ("cluster mean", "mediator's cluster mean")


@dataclass(frozen=True)
class Spline:
    """The nonlinear basis functions that a natural spline adds to a variable's linear term.

    Each has its own slope subtracted, so that the linear coefficient stays an average slope.
    """

    name: str
    variable: str
    knots: list[float]
    slopes: list[float]

    @property
    def labels(self) -> list[str]:
        """The names of its columns."""
        return [f"{self.name}[{k + 1}]" for k in range(len(self.slopes))]

    @cached_property
    def pieces(self) -> PiecewiseCubic:
        """The basis functions, as piecewise cubics in the variable."""
        knots, slopes = np.array(self.knots), np.array(self.slopes)
        return build_natural_splines(knots).subtract_lines(-slopes * np.median(knots), slopes)

    def evaluate_basis(self, coded: Array) -> Array:
        """Return the basis (..., columns) at coded values."""
        return self.pieces(coded)


# A factor of a term: a variable's own columns, or its spline basis.
type Factor = Variable | Spline


@dataclass(frozen=True)
class Evidence:
    """The test result for one addition to the functional form."""

    # "curve" (a spline), "product" (an interaction), "spread" (heteroscedasticity), "cluster means",
    # or a family's `assumption`. `Fit.form` shows these values.
    kind: str
    variables: list[str]
    label: str
    equation: str  # the variable in whose equation it was found
    p_value: float
    level: float = 1.0  # the significance level of the test
    factors: list[str] = field(default_factory=list)  # of a spline or an interaction, by name


@dataclass(frozen=True)
class FunctionalForm:
    """What is added to the paper's equations. By default, nothing."""

    splines: list[Spline] = field(default_factory=list)
    # The names of each interaction's factors. A treatment or a mediator comes last.
    interactions: list[list[str]] = field(default_factory=list)
    # The mediators whose error distribution differs between treatment conditions.
    heteroscedastic: list[str] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    # Terms that the estimates lack: significant ones that could not be added, and the `borderline`.
    omitted: list[Evidence] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # sentences on the limits of the search

    @property
    def borderline(self) -> list[Evidence]:
        """The interactions that narrowly failed their tests. A resample that passes includes them."""
        return [evidence for evidence in self.omitted if evidence.factors in self.interactions]

    @property
    def has_cluster_means(self) -> bool:
        """Whether the cluster means were added. They are held among the variables."""
        return any(addition.kind == "cluster means" for addition in self.evidence)

    def remove_addition(self, addition: Evidence) -> FunctionalForm:
        """Return the form without one addition, and without any other that is built on it."""

        def is_built_on(factors: list[str]) -> bool:
            return bool(addition.factors) and factors[: len(addition.factors)] == addition.factors

        homoscedastic = addition.variables if addition.kind == "spread" else []
        return replace(
            self,
            splines=[spline for spline in self.splines if not is_built_on([spline.name])],
            interactions=[names for names in self.interactions if not is_built_on(names)],
            heteroscedastic=[name for name in self.heteroscedastic if name not in homoscedastic],
            evidence=[e for e in self.evidence if e != addition and not is_built_on(e.factors)],
        )


@dataclass(frozen=True)
class Term:
    """A variable, a spline or an interaction, whose columns enter an equation together."""

    name: str
    role: str
    factors: tuple[str, ...]
    variables: tuple[str, ...]  # the variable of each factor
    start: int
    labels: tuple[str, ...]
    is_added: bool  # by the functional form. It is then not a node of the graph.

    @property
    def columns(self) -> slice:
        """Its columns in D."""
        return slice(self.start, self.start + len(self.labels))


def get_variable_name(factor: Factor) -> str:
    """Return the name of the variable that a factor is computed from."""
    return factor.variable if isinstance(factor, Spline) else factor.name


def index_factors(variables: Sequence[Variable], form: FunctionalForm) -> dict[str, Factor]:
    """Map names to the variables and the form's splines."""
    factors: list[Factor] = [*variables, *form.splines]
    return {factor.name: factor for factor in factors}


def make_terms(
    variables: Sequence[Variable], interactions: Sequence[str], form: FunctionalForm
) -> list[Term]:
    """Make the terms in the order of D: baseline, treatment, mediators, outcome.

    The treatment's interactions have the role "product", and the mediators' interactions and
    splines the role "modifier".
    """
    role_of = {variable.name: variable.role for variable in variables}
    named = index_factors(variables, form)
    additions: list[tuple[Factor, ...]] = [(spline,) for spline in form.splines]
    additions += [tuple(named[name] for name in names) for names in form.interactions]

    def get_variables(*roles: str) -> list[Variable]:
        return [variable for variable in variables if variable.role in roles]

    def get_additions(*roles: str) -> list[tuple[Factor, ...]]:
        return [term for term in additions if role_of[get_variable_name(term[-1])] in roles]

    treatment, mediators = get_variables("treatment")[0], get_variables("mediator")
    modifiers = get_variables(*(interaction.split(":")[0] for interaction in interactions))
    # Each group has a role, the factors of each of its terms, and whether the form added them.
    groups: list[tuple[str, Iterable[tuple[Factor, ...]], bool]] = [
        *((variable.role, [(variable,)], False) for variable in get_variables(*BASELINE_ROLES)),
        ("covariate", [(mean,) for mean in get_variables("cluster mean")], True),
        ("context", [(mean,) for mean in get_variables("mediator's cluster mean")], True),
        ("covariate", get_additions(*BASELINE_ROLES), True),
        ("treatment", [(treatment,)], False),
        ("product", product(get_variables("moderator"), [treatment]), False),
        ("product", get_additions("treatment"), True),
        ("mediator", [(mediator,) for mediator in mediators], False),
        ("modifier", product(modifiers, mediators), False),
        ("modifier", get_additions("mediator"), True),
        ("outcome", [(outcome,) for outcome in get_variables("outcome")], False),
    ]
    terms: list[Term] = []
    for role, factor_tuples, is_added in groups:
        for factors in factor_tuples:
            name, labels = _make_term_names(factors, role_of)
            start = terms[-1].columns.stop if terms else 0
            names = tuple(factor.name for factor in factors)
            sources = tuple(map(get_variable_name, factors))
            terms.append(Term(name, role, names, sources, start, labels, is_added))
    return terms


def make_unique_name(name: str, taken: Container[str]) -> str:
    """Parenthesize a generated name until it differs from the `taken` ones."""
    while name in taken:
        name = f"({name})"
    return name


def _make_term_names(
    factors: tuple[Factor, ...], taken: Container[str]
) -> tuple[str, tuple[str, ...]]:
    """Return a term's name, and the names of its columns."""
    first, *others = factors
    name, labels = first.name, first.labels
    for factor in others:
        # An interaction with a mediator uses the mediator's value, and not its spline basis.
        has_spline = isinstance(factor, Variable) and factor.role == "mediator" and factor.knots
        right = factor.labels[:1] if has_spline else factor.labels
        name = f"{name}:{factor.name}"
        labels = [f"{a}:{b}" for a in labels for b in right]
    name, *labels = (
        label if label == first.name else make_unique_name(label, taken)
        for label in (name, *labels)
    )
    return name, tuple(labels)
