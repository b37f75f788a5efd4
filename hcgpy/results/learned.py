"""The learned graph as a structural equation model: the selected equations, without the data."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.arguments.options import Options
from hcgpy.design.design import Design
from hcgpy.diagnostics.edges import map_terms_to_edges
from hcgpy.errors import InputError
from hcgpy.estimands.populations import Populations, read_profiles
from hcgpy.estimators.averages import PopulationAverager
from hcgpy.fitting.equations import Coefficients
from hcgpy.graph.graph import Graph
from hcgpy.graph.noise import draw_errors
from hcgpy.graph.table import ProfileInput, build_profile_frame
from hcgpy.inference.effects import EffectRequest
from hcgpy.inference.intervals import Interval
from hcgpy.inference.study import Study, build_known_study
from hcgpy.messages import format_arg
from hcgpy.model.spec import ModelSpec
from hcgpy.model.terms import BASELINE_ROLES
from hcgpy.numerics.arrays import Array
from hcgpy.results.effects import tabulate_effects
from hcgpy.results.learned_nodes import build_nodes_and_weights
from hcgpy.results.learned_simulation import Simulator
from hcgpy.results.marginals import Marginal, estimate_marginals
from hcgpy.serialization.pickles import migrate_learned_model
from hcgpy.serialization.records import register_record
from hcgpy.serialization.state import from_json, to_json

# A centered mean below this many standard deviations is rounding error. It is set to zero, so that an
# interaction creates no edge in the graph at that mean.
_MEAN_TOLERANCE = 1e-9


def build_learned_graph(study: Study, at: ProfileInput, others: str = "given") -> Graph:
    """Return the graph of the selected edges, with the baseline fixed at the profile `at` if given."""
    model = LearnedModel.from_study(study)
    if at is not None:
        model = model.fix_baseline(compute_profile_means(study, at, others))
    return model.build_graph()


def compute_profile_means(study: Study, at: ProfileInput, others: str) -> Array:
    """Return the means (n_baseline,) of the baseline columns at the single profile `at`."""
    population = read_profiles(study.design, at, 1, others)[1]
    if len(population) != 1:
        raise InputError(
            f"A graph requires exactly one profile, but {format_arg('at')} has {len(population)}.",
            argument="at",
        )
    return compute_baseline_means(study, population)[0]


def compute_baseline_means(study: Study, populations: Populations) -> Array:
    """Return the means (populations, n_baseline) of the baseline columns."""
    n = study.design.spec.n_baseline
    if not n:
        return np.empty((len(populations), 0))
    columns = np.broadcast_to(np.eye(n + 1)[1:], (len(study.point), n, n + 1))
    return PopulationAverager(study.point, populations, {}).average_forms(columns).mean(axis=-1)


@register_record
@dataclass(frozen=True, eq=False)
class LearnedModel:
    """The selected equations of a fit. It is the `Mechanism` of a nonlinear learned graph."""

    options: Options
    spec: ModelSpec
    control: float
    treated: list[float]
    order: Array  # (s,)
    coefficients: Coefficients  # a batch of one
    mean: Array  # (d,), measured from the origins
    marginals: list[Marginal | None]  # see `estimate_marginals`; empty if the model is linear
    is_set: bool = False  # whether `fix_baseline` has absorbed the baseline into the equations

    def __getstate__(self) -> str:
        return to_json(self)

    def __setstate__(self, state: str | dict[str, Any]) -> None:
        model = from_json(state) if isinstance(state, str) else migrate_learned_model(state)
        vars(self).update(vars(model))

    @classmethod
    def from_study(cls, study: Study) -> LearnedModel:
        """Return the sample's equations, without the terms that were not selected."""
        design, spec, fits = study.design, study.design.spec, study.point.fits
        full, mean = fits.coefficients, fits.mean.mean(axis=0)
        selected = fits.selected[0] | map_terms_to_edges(spec, fits.selected[0])
        # An added term is kept if all the edges that it belongs to are.
        selected |= (~selected @ spec.term_edges.T == 0) & spec.term_edges.any(axis=1)
        kept = np.pad(selected, ((0, 0), (0, 1)))[spec.predictor_nodes][:, spec.column_terms]
        slopes = full.slopes.mean(axis=0)
        # The intercepts absorb the mean contribution of the omitted edges.
        intercepts = full.intercepts.mean(axis=0) + (slopes * ~kept) @ mean
        coefficients = Coefficients(
            slopes=(slopes * kept)[None],
            intercepts=intercepts[None],
            auxiliary=full.auxiliary.mean(axis=0, keepdims=True),
            sd=full.sd.mean(axis=0, keepdims=True),
            penalized=full.penalized[:1],
            converged=full.converged[:1],
        )
        mean, order = _round_to_zero(spec, mean), study.orders.best
        model = cls(
            design.options, spec, design.control, design.treated, order, coefficients, mean, []
        )
        if model._is_linear:
            return model
        return replace(model, marginals=estimate_marginals(design, coefficients))

    def fix_baseline(self, means: Array) -> LearnedModel:
        """Apply do(X = x) at the baseline columns' `means` (n_baseline,).

        An interaction is absorbed into the slope of its other factor, and the rest into the intercepts.
        """
        n, slopes = self.spec.n_baseline, self.coefficients.slopes.copy()
        means = _round_to_zero(self.spec, means)
        intercepts = self.coefficients.intercepts + slopes[:, :, :n] @ means
        slopes[:, :, :n] = 0.0
        for interaction, left, right in self.spec.interaction_columns:
            if left < n <= right:
                slopes[:, :, right] += means[left] * slopes[:, :, interaction]
                slopes[:, :, interaction] = 0.0
        coefficients = replace(self.coefficients, slopes=slopes, intercepts=intercepts)
        return replace(self, coefficients=coefficients, is_set=True)

    @cached_property
    def graph_columns(self) -> Array:
        """The columns of the model matrix that are nodes of the graph."""
        spec, is_node = self.spec, ~self.spec.is_added
        if self.is_set:
            interactions, left, _ = spec.interaction_columns.T
            is_node[: spec.n_baseline] = False
            is_node[interactions[left < spec.n_baseline]] = False
        return np.flatnonzero(is_node)

    @cached_property
    def _is_linear(self) -> bool:
        spec = self.spec
        free = [v for v in spec.variables if not (self.is_set and v.role in BASELINE_ROLES)]
        return not (
            spec.nonlinear_nodes
            or any(variable.knots for variable in free)
            or len(spec.treatment.labels) > 1
            or "modifier" in spec.roles[self.graph_columns]
            or self.coefficients.slopes[0][:, spec.is_added].any()
        )

    def build_graph(self) -> Graph:
        """Return the graph, with this model as its mechanism unless it is linear in its weights."""
        sources = self.graph_columns[:-1]
        nodes, weights = build_nodes_and_weights(self.spec, self.coefficients, self.mean, sources)
        return Graph(nodes, weights, None if self._is_linear else self)

    # The `Mechanism` protocol

    @property
    def roles(self) -> dict[str, Any]:
        """See `Graph.roles`."""
        options = self.options
        return {
            "treatment": options.treatment,
            "outcome": options.outcome,
            "mediators": list(options.mediators),
            "moderators": [] if self.is_set else list(options.moderators),
            "covariates": [] if self.is_set else list(options.covariates),
        }

    def do(self, profile: pd.DataFrame) -> Graph:
        """See `Graph.do`."""
        means = self.mean
        if len(profile.columns):
            fixed = read_profiles(self._simulated_study.design, profile, 1, "sample", "x")[1].fixed
            multiplier, source = self.spec.substitute_values(fixed, 1)
            means = multiplier[0] * np.append(means[: self.spec.n_premediator], 1.0)[source]
        return self.fix_baseline(means[: self.spec.n_baseline]).build_graph()

    def effects(self, at: ProfileInput) -> pd.DataFrame:
        """See `Graph.effects`."""
        request = EffectRequest(self._simulated_study)
        at = build_profile_frame(at, self.roles["moderators"], 1)
        return tabulate_effects(request, at, Interval("percentile", 0.95, 0), "sample")

    def simulate(self, n: int, rng: np.random.Generator, errors: str | None) -> pd.DataFrame:
        """See `Graph.simulate`."""
        draw_error = None if errors is None else partial(draw_errors, errors, n, rng)
        values = self._simulator.draw_values(lambda: rng.random(n), draw_error)
        names = {name for names in self.roles.values() for name in np.ravel(names)}
        names.update(self.options.get_auxiliary_columns().values())
        return self._simulator.decode_values(values, names)

    @property
    def _simulator(self) -> Simulator:
        return Simulator(self.options, self.spec, self.order, self.coefficients, self.marginals)

    @cached_property
    def _simulated_study(self) -> Study:
        """A study of a simulated population, with these equations as its known coefficients."""
        spec = replace(self.spec, form=replace(self.spec.form, heteroscedastic=[]))
        sample = self._simulator.draw_population()
        design = Design(replace(self.options, n_boot=0), spec, sample, self.control, self.treated)
        return build_known_study(design, self.coefficients, self.order)


def _round_to_zero(spec: ModelSpec, means: Array) -> Array:
    return np.where(np.abs(means) < _MEAN_TOLERANCE * spec.scale[: len(means)], 0.0, means)
