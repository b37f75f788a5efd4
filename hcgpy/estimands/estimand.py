"""An estimand as plain data: an outcome and contrast, an intervention, populations and a scale.

Y(a, M(a′)) is the potential outcome under treatment a, with the mediators as they would be under a′.
0 stands for the control and 1 for the treatment. Every effect is a difference from, or a ratio to,
the mean of the *reference* Y(0, M(0)).
"""

from dataclasses import dataclass

from hcgpy.design.design import Comparison
from hcgpy.estimands.populations import Populations
from hcgpy.estimands.scales import DIFFERENCE, Scale
from hcgpy.families.family import Measure
from hcgpy.fitting.equations import Coefficients
from hcgpy.numerics.arrays import Array

type Chain = tuple[int, ...]


@dataclass(frozen=True)
class NaturalIntervention:
    """The four potential outcomes Y(a, M(a′)), and those in which only some mediators take M(1)."""

    # The sets of mediators that take M(1) while the rest keep M(0).
    moved: tuple[tuple[int, ...], ...] = ()
    # The number of leading sets, each of one mediator, whose total effect is also estimated: the
    # mediator takes M(1), and its descendants respond.
    responding: int = 0
    with_reference: bool = False  # whether the reference mean is needed, as it is for any ratio


@dataclass(frozen=True)
class ControlledIntervention:
    """Every mediator set to a value. The result (populations, 2, batch) is Y(0, m) and Y(1, m) − Y(0, m)."""

    values: Array  # (c,), of the mediators' columns


@dataclass(frozen=True)
class PathIntervention:
    """The treatment acting along one chain of mediators alone. The result is (populations, chains, batch)."""

    chains: list[Chain]
    mediators: Coefficients  # the mediators' equations under `order`
    order: Array  # (s,)


@dataclass(frozen=True)
class MediatorConfounding:
    """Mediators set to M(1), with a confounding bias removed from the outcome's linear predictor.

    In case j, each of the k biases times the change in the linear combination `directions[:, j]` of
    the mediators is subtracted. The result is (populations, cases, k, batch).
    """

    directions: Array  # (batch, cases, c)
    sizes: Array  # (batch, cases, k): the biases
    moved: list[int | None]  # the one mediator that each case sets, or None for all


@dataclass(frozen=True)
class TreatmentConfounding:
    """Y(1, M(1)) or Y(1, M(0)), with a confounding bias removed from a coefficient of the treatment.

    The result is (populations, k, batch).
    """

    column: int  # of the model matrix
    sizes: Array  # (batch, k): the bias
    is_total: bool  # whether the mediators take M(1)


type Intervention = (
    ControlledIntervention | PathIntervention | MediatorConfounding | TreatmentConfounding
)


@dataclass(frozen=True)
class Estimand[I]:
    """A causal quantity: a treatment contrast under an intervention, in populations, on a scale."""

    comparison: Comparison  # the treated arm or dose, and the level of the outcome
    intervention: I
    populations: Populations
    scale: Scale = DIFFERENCE

    @property
    def measure(self) -> Measure:
        """The summary of the outcome's distribution that is compared."""
        return Measure(self.scale.measure, self.comparison.level)
