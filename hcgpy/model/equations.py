"""The named equations of a model."""

from collections.abc import Sequence
from dataclasses import dataclass

from hcgpy.families import Family
from hcgpy.graph.constraints import PARENT_ROLES
from hcgpy.model.terms import Term
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import make_slices


@dataclass(frozen=True, eq=False)
class EquationSpec:
    """One node of the graph: its response, its family and the terms that the roles admit.

    The last four fields locate it in the dense arrays that the solvers and estimators use.
    """

    name: str
    response: Variable
    terms: tuple[Term, ...]
    index: int  # among the model's equations
    column: int  # of the model matrix: the response's, or the first if it has several
    predictors: slice  # its linear predictors, among those of all equations
    auxiliary: slice  # its auxiliary parameters, among those of all equations

    @property
    def role(self) -> str:
        """Either "mediator", "outcome" or "treatment"."""
        return self.response.role

    @property
    def family(self) -> Family:
        """The response's family. That of the treatment is Gaussian."""
        return self.response.family

    @property
    def predictor_labels(self) -> list[str]:
        """The name of each linear predictor, with a level if there are several."""
        if self.family.n_predictors == 1:
            return [self.name]
        return [f"{self.name}[{level}]" for level in (self.response.levels or [])[1:]]


def build_equations(variables: Sequence[Variable], terms: Sequence[Term]) -> list[EquationSpec]:
    """Build the equations of the mediators, of the outcome, and of each of the treatment's arms."""
    own_terms = {term.name: term for term in terms if len(term.factors) == 1}
    responses = []
    for role in ("mediator", "outcome", "treatment"):
        for variable in (v for v in variables if v.role == role):
            term = own_terms[variable.name]
            names = term.labels if role == "treatment" and variable.levels else [variable.name]
            responses += [(name, variable, term.start + k) for k, name in enumerate(names)]
    predictors = make_slices([variable.family.n_predictors for _, variable, _ in responses])
    auxiliary = make_slices([variable.family.n_auxiliary for _, variable, _ in responses])
    return [
        EquationSpec(
            name=name,
            response=variable,
            terms=tuple(
                term
                for term in terms
                if term.role in PARENT_ROLES[variable.role] and term is not own_terms[variable.name]
            ),
            index=index,
            column=column,
            predictors=predictors[index],
            auxiliary=auxiliary[index],
        )
        for index, (name, variable, column) in enumerate(responses)
    ]
