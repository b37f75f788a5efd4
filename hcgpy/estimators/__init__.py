"""The estimators that turn fitted equations into mean potential outcomes, and the choice between them."""

from hcgpy.design.design import Design
from hcgpy.estimators.base import Estimator
from hcgpy.estimators.closed_form import ClosedForm
from hcgpy.estimators.g_computation import GComputation


def select_estimator(design: Design) -> type[Estimator]:
    """Return the closed form where it holds, and otherwise g-computation."""
    return ClosedForm if design.spec.is_linear_in_errors else GComputation
