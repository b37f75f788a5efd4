"""The interactive graph at X = x: its controls, its diagram, and its formatted values."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.formatting import format_level
from hcgpy.graph.table import EFFECT_DESCRIPTIONS
from hcgpy.numerics.arrays import Array
from hcgpy.presentation.disclosure.study import SharedOverview
from hcgpy.presentation.labels import Labels
from hcgpy.presentation.report import diagram
from hcgpy.presentation.report.budget import count_affordable_profiles
from hcgpy.presentation.report.controls import ModeratorControl, choose_controls
from hcgpy.presentation.report.profiles import ProfileResults, evaluate_profiles
from hcgpy.presentation.summary import description
from hcgpy.presentation.summary.number_format import WITHHELD_INTERVAL, NumberFormat
from hcgpy.results.effects import get_comparison_labels, get_row_labels
from hcgpy.results.overview import INFERENCE_COLUMNS

# A diagram with more mediators is not legible.
_MAX_DIAGRAM_MEDIATORS = 8
# To bound the page's size: the mediators listed, and those times the number of comparisons.
_MAX_LISTED_MEDIATORS, _MAX_LISTED_EFFECTS = 40, 120
_STATISTICS = ("estimate", "conf_low", "conf_high")
# The typical length of a formatted number with its separator.
_BYTES_PER_NUMBER = 7
# The bars' axis excludes this share of profiles at each end, so that outliers do not compress it,
# and is padded by this share of its length.
_AXIS_TAIL_SHARE, _AXIS_PADDING = 0.03, 0.04


class Explorer:
    """The page's interactive section, sized to about `max_seconds` of work and `max_bytes`.

    It has a control for each moderator, starting with those that the user `requested`.
    """

    def __init__(
        self,
        overview: SharedOverview,
        requested: list[ModeratorControl],
        max_seconds: float,
        max_bytes: int,
    ) -> None:
        study, design = overview.study, overview.study.design
        self.overview, self._study, self.labels = overview, study, Labels(design)
        # HIM is left to the tables, as it is HTM minus HDM.
        effects = tuple(name for name in overview.request.requested if name != "HIM")
        self._request = replace(overview.request, requested=effects)
        count = np.clip(_MAX_LISTED_EFFECTS // len(overview.overall), 2, _MAX_LISTED_MEDIATORS)
        self._listed_mediators = overview.mediators[:count]

        effect_count = len(overview.overall) * (4 + 2 * len(self._listed_mediators))
        varying_edge_count = len(overview.mediators) * len(design.treated)
        profile_bytes = _BYTES_PER_NUMBER * (effect_count * len(_STATISTICS) + varying_edge_count)
        limit = min(count_affordable_profiles(study, max_seconds), max_bytes // profile_bytes)
        self.controls = choose_controls(overview.policy, overview.moderators, requested, limit)

    @cached_property
    def _profiles(self) -> ProfileResults:
        """The results, without the edges of a withheld arm or interaction."""
        results = evaluate_profiles(self._request, self.controls, self.overview.interval)
        is_mediator = self._study.design.spec.roles == "mediator"
        kept = (is_mediator | ~self.overview.policy.withheld_columns)[results.columns]
        return replace(
            results,
            predictors=results.predictors[kept],
            columns=results.columns[kept],
            weights=results.weights[:, kept],
        )

    # Effects

    @cached_property
    def _all_numbers(self) -> Array:
        """(profiles, comparisons, rows, 3): each estimate and its limits."""
        numbers = np.stack([self._profiles.numbers[name] for name in _STATISTICS], axis=-1)
        return numbers.reshape(len(numbers), -1, len(self._request.rows), len(_STATISTICS))

    @cached_property
    def _rows(self) -> dict[tuple[str, str | None], int]:
        """The row index of each effect shown: none that is always zero, and no HTM equal to its HDM."""
        indices = {row[:2]: k for k, row in enumerate(self._request.rows)}
        numbers = np.nan_to_num(self._all_numbers)
        keys = [key for key in indices if key[1] is None]
        if len(self.overview.mediators) > 1:
            keys += [(effect, name) for name in self._listed_mediators for effect in ("HDM", "HTM")]

        def is_informative(effect: str, mediator: str | None) -> bool:
            reference = numbers[:, :, indices["HDM", mediator]] if effect == "HTM" else 0.0
            return effect == "HTE" or (numbers[:, :, indices[effect, mediator]] != reference).any()

        return {key: indices[key] for key in keys if key in indices and is_informative(*key)}

    @cached_property
    def _numbers(self) -> Array:
        return self._all_numbers[:, :, list(self._rows.values())]

    @cached_property
    def _style(self) -> NumberFormat:
        return NumberFormat.from_array(self._numbers[0].reshape(-1, len(_STATISTICS)))

    def _compute_axis_range(self) -> list[float]:
        """Return the range of the bars' axis, which includes zero and the whole sample's intervals."""
        by_profile = np.nan_to_num(self._numbers).reshape(len(self._numbers), -1)
        low = min(np.quantile(by_profile.min(axis=1), _AXIS_TAIL_SHARE), by_profile[0].min(), 0.0)
        high = max(
            np.quantile(by_profile.max(axis=1), 1 - _AXIS_TAIL_SHARE), by_profile[0].max(), 0.0
        )
        margin = _AXIS_PADDING * (high - low) or 1.0
        return [float(low - margin), float(high + margin)]

    def tabulate_conditional_effects(self) -> pd.DataFrame:
        """Tabulate the overall effects at each grid value of each control, with the others unset."""
        labels = pd.DataFrame(get_row_labels(self._request))
        overall = labels.index[labels["effect"].isin([e for e, m in self._rows if m is None])]
        single_settings = [
            (profile, self.controls[index], tick)
            for profile, setting in enumerate(self._profiles.settings)
            if len(setting) == 1
            for index, tick in setting.items()
        ]
        values = pd.DataFrame(
            [
                (control.variable.name, control.tick_labels[tick])
                for _, control, tick in single_settings
            ],
            columns=["moderator", "value"],
        )
        cells = np.ix_([profile for profile, *_ in single_settings], overall)
        numbers = {name: self._profiles.numbers[name][cells].ravel() for name in INFERENCE_COLUMNS}
        rows = labels.loc[overall].drop(columns="mediator")
        return values.merge(rows, how="cross").assign(**numbers)

    # Edges

    @cached_property
    def _is_withheld(self) -> Array:
        """(edges,) bool: the edges that are drawn without their weights."""
        profiles = self._profiles
        return self.overview.policy.withheld_weights[profiles.predictors, profiles.columns]

    @cached_property
    def _weights(self) -> list[list[str]]:
        """Each edge's weight at each profile, formatted; one value if it is constant."""
        texts = []
        for weights, is_withheld in zip(self._profiles.weights.T, self._is_withheld, strict=True):
            if is_withheld:
                texts.append(["withheld"])
                continue
            if (weights == weights[0]).all():
                weights = weights[:1]
            style = NumberFormat.from_array(weights[None], digits=3)
            texts.append(
                [style.format_number(weight) if weight else "" for weight in weights.tolist()]
            )
        return texts

    def _list_edges(self) -> list[dict[str, Any]]:
        """List each edge with its weights, its `arm` if it has one, and its line width's `scale`."""
        study, profiles = self._study, self._profiles
        spec = study.design.spec
        nodes = spec.predictor_nodes[profiles.predictors]
        # With a non-identity link, weights are standardized by the latent error's standard deviation.
        latent = np.maximum(study.point.fits.coefficients.sd[0], 1.0)[nodes]
        observed = spec.scale[spec.node_columns[nodes]]
        scales = spec.scale[profiles.columns] / np.where(
            np.isin(nodes, spec.nonlinear_nodes), latent, observed
        )
        scales[self._is_withheld] = 0.0
        scales /= np.abs(profiles.weights * scales).max(initial=0.0) or 1.0
        is_arm = (spec.roles[profiles.columns] == "treatment") & bool(spec.treatment.levels)
        return [
            {
                "source": self.labels.format_column(spec.labels[column]),
                "target": self.labels.format_column(spec.predictor_labels[predictor]),
                "arm": int(column - spec.n_baseline + 1) if is_arm[k] else None,
                "scale": float(scales[k]),
                "isWithheld": bool(self._is_withheld[k]),
                "weights": "|".join(self._weights[k]),
            }
            for k, (predictor, column) in enumerate(
                zip(profiles.predictors, profiles.columns, strict=True)
            )
        ]

    @cached_property
    def _endpoints(self) -> list[tuple[str, str]]:
        """Each edge's source and target variables. An interaction counts as its last factor."""
        spec, profiles = self._study.design.spec, self._profiles
        sources = [spec.terms[term].variables[-1] for term in spec.column_terms[profiles.columns]]
        targets = [spec.endogenous[node].name for node in spec.predictor_nodes[profiles.predictors]]
        return list(zip(sources, targets, strict=True))

    @cached_property
    def diagram_variables(self) -> list[str]:
        """The variables in the diagram, in causal order."""
        study, mediators = self._study, self.overview.mediators
        options = study.design.options
        if len(mediators) > _MAX_DIAGRAM_MEDIATORS:
            connected = {name for endpoints in self._endpoints for name in endpoints}
            mediators = [name for name in mediators if name in connected][
                :_MAX_DIAGRAM_MEDIATORS
            ] or mediators[:1]
        ordered = [options.mediators[k] for k in study.orders.best]
        return [
            options.treatment,
            *(name for name in ordered if name in mediators),
            options.outcome,
        ]

    def _build_nodes(self) -> list[diagram.Node]:
        rows, spec = list(self._rows), self._study.design.spec
        nodes = []
        for name in self.diagram_variables:
            role = spec.variables[spec.variable_index[name]].role
            key = ("HTE", None) if role == "outcome" else ("HDM", name)
            if role == "mediator" and len(spec.mediators) == 1:
                key = ("HIE", None)
            if key in rows:
                largest = np.abs(self._numbers[:, :, rows.index(key), 0]).max()
                note = f"{key[0]} {self._style.format_number(-largest)}"
                nodes.append(diagram.Node(self.labels[name], role, rows.index(key), note))
            else:
                nodes.append(diagram.Node(self.labels[name], role, None, ""))
        return nodes

    @cached_property
    def _arrows(self) -> list[diagram.Arrow]:
        study = self._study
        mediators = study.design.options.mediators
        edges_by_endpoints: dict[tuple[str, str], list[int]] = {}
        for k, (source, target) in enumerate(self._endpoints):
            if source in self.diagram_variables and target in self.diagram_variables:
                edges_by_endpoints.setdefault((source, target), []).append(k)

        def is_oriented(source: str, target: str) -> bool:
            if source not in mediators or target not in mediators:
                return True
            return not study.orders.may_precede[mediators.index(target), mediators.index(source)]

        return [
            diagram.Arrow(
                self.diagram_variables.index(source),
                self.diagram_variables.index(target),
                is_oriented(source, target),
                edges,
                max((text for k in edges for text in self._weights[k]), key=len),
            )
            for (source, target), edges in edges_by_endpoints.items()
        ]

    # Template context

    def _list_choices(self) -> dict[str, list[Any]]:
        """List the arms or doses, and the outcome's levels, where there are several."""
        labels = get_comparison_labels(self._study.design)
        choices = {name: list(dict.fromkeys(values)) for name, values in labels.items()}
        return {name: list(map(format_level, values)) for name, values in choices.items()}

    def _write_notes(self) -> list[str]:
        """Return the notes on what the diagram shows and omits."""
        design, count = self._study.design, len(self.overview.mediators)
        notes = []
        if count > 1:
            has_htm = any(effect == "HTM" for effect, _ in self._rows)
            htm_clause = f"; {description.HTM_DEFINITION}" if has_htm else ""
            notes.append(f"{description.HDM_DEFINITION}{htm_clause}.")
        if ("interaction", None) in self._rows:
            notes.append(description.describe_interaction(self._study))
        if withheld := self.overview.policy.describe_withheld():
            notes += withheld
        elif design.options.moderators and all(len(texts) == 1 for texts in self._weights):
            notes.append("No selected edge changes with the moderators.")
        if design.options.debias == "full":
            notes.append(
                "Only selected edges are drawn. The effects also count those that were not "
                "selected, so they can differ from zero, or change, where no edge does."
            )
        if count > _MAX_DIAGRAM_MEDIATORS:
            notes.append(
                f"The diagram has {len(self.diagram_variables) - 2} of the {count} mediators, and no path "
                "through the rest."
            )
        return notes + description.describe_edge_weights(design, lambda name: self.labels[name])

    def build_context(self) -> dict[str, Any]:
        """Return the template's variables. The script reads only `data`."""
        design, controls, edges = self._study.design, self.controls, self._list_edges()
        cells = self._numbers.reshape(len(self._numbers), -1).tolist()
        leading = [None, *self.diagram_variables]
        rows = [
            {
                "index": index,
                "effect": effect,
                "meaning": EFFECT_DESCRIPTIONS[effect],
                "mediator": "" if mediator is None else self.labels[mediator],
                "leading": mediator in leading,
            }
            for index, (effect, mediator) in enumerate(self._rows)
        ]
        return {
            "controls": controls,
            "choices": self._list_choices(),
            "control": format_level(design.spec.treatment.decode_value(design.control)),
            "rows": rows,
            "edges": edges,
            "drawings": diagram.build_diagrams(self._build_nodes(), self._arrows),
            "notes": self._write_notes(),
            "unlisted_count": len(self.overview.mediators) - len(self._listed_mediators),
            "data": {
                "controls": [
                    {"label": self.labels[control.variable.name], "tickLabels": control.tick_labels}
                    for control in controls
                ],
                "settings": [
                    ",".join(f"{index}:{tick}" for index, tick in sorted(setting.items()))
                    for setting in self._profiles.settings
                ],
                "effects": ["|".join(map(self._style.format_number, profile)) for profile in cells],
                "rows": [row["effect"] for row in rows],
                "arms": design.treated,
                "levelCount": len(design.comparisons) // len(design.treated),
                "axis": self._compute_axis_range(),
                "withheldInterval": WITHHELD_INTERVAL if self.overview.interval.n_boot else "",
                "edges": edges,
                "arrows": [arrow.edges for arrow in self._arrows],
            },
        }
