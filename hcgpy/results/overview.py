"""The main estimates of a fit, shared by the summary, R's summary tables and the report."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hcgpy.diagnostics.table import (
    Diagnostic,
    build_diagnostics_frame,
    check_assumptions,
    check_estimation,
)
from hcgpy.estimands.populations import WHOLE_SAMPLE
from hcgpy.formatting import format_level
from hcgpy.graph.table import build_effect_table
from hcgpy.inference.effect_values import OVERALL
from hcgpy.inference.effects import EffectRequest, build_effects_query
from hcgpy.inference.heterogeneity import list_moderator_steps, summarize_slopes
from hcgpy.inference.intervals import Estimates, Interval, Statistics, join_estimates
from hcgpy.inference.queries import iterate_estimates
from hcgpy.inference.study import Study
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.blas import limit_blas_threads
from hcgpy.results.effects import get_comparison_labels, get_row_labels

# A table row, with its `index` and that of its `comparison` (the arm or dose, and outcome level).
type EffectRow = dict[str, Any]
MAIN_EFFECTS = OVERALL[:3]
INFERENCE_COLUMNS = ["estimate", "std_error", "conf_low", "conf_high", "p_value"]
# The statistics that are proportional to the change in a moderator.
_SCALED_COLUMNS = ("estimate", "std_error", "conf_low", "conf_high", "bound_low", "bound_high")
# HDE + HIE equals HTE if they differ by less than this relative rounding error.
_ADDITIVITY_TOLERANCE = 1e-9


class UndefinedProportion(Enum):
    """The reasons why a proportion mediated cannot be interpreted."""

    TOTAL_MAY_BE_ZERO = auto()
    OPPOSITE_SIGNS = auto()
    OUT_OF_RANGE = auto()


class ProportionMediated(NamedTuple):
    """The total indirect effect divided by HTE, in one comparison."""

    estimate: float = np.nan
    conf_low: float = np.nan
    conf_high: float = np.nan
    with_interaction: bool = False  # whether the numerator is HIE plus an interaction
    undefined: UndefinedProportion | None = None


@dataclass(frozen=True, eq=False)
class Overview:
    """The main estimates and diagnostics of a study, each computed on first use."""

    study: Study
    interval: Interval

    @cached_property
    def violations(self) -> list[Diagnostic]:
        """The model assumptions that the data contradict, and the sparse cells."""
        return check_assumptions(self.study)

    @cached_property
    def estimation_problems(self) -> list[Diagnostic]:
        """The numerical and resampling problems of the fit."""
        return list(check_estimation(self.study))

    # Average effects

    @cached_property
    def request(self) -> EffectRequest:
        """The effects to show. By g-computation, HTM and HIM would take a pass for each order."""
        if len(self.study.orders.best) == 1 or self.study.estimator.has_costly_orders:
            return EffectRequest(self.study, requested=(*OVERALL, "HDM"))
        return EffectRequest(self.study)

    @cached_property
    def _draws(self) -> Estimates:
        query = build_effects_query(self.request, WHOLE_SAMPLE)
        with limit_blas_threads():
            return join_estimates(list(iterate_estimates(self.study, query, slice(None))), axis=1)

    @cached_property
    def _effect_rows(self) -> list[EffectRow]:
        numbers = self.interval.finalize_statistics(self.interval.summarize_draws(self._draws))
        return _to_rows(pd.DataFrame(index=[0]), self.request, numbers)

    @cached_property
    def overall(self) -> list[dict[str, EffectRow]]:
        """For each comparison, HTE, HDE, HIE and any interaction, by name."""
        by_comparison: list[dict[str, EffectRow]] = [{} for _ in self.study.design.comparisons]
        for row in self._effect_rows:
            if row["effect"] in OVERALL:
                by_comparison[row["comparison"]][row["effect"]] = row
        return by_comparison

    @cached_property
    def mediator_effects(self) -> list[EffectRow]:
        """The HDMs that are not structural zeros and the HTMs that differ from HDM, by significance."""
        rows = self._effect_rows
        with_descendants = {
            (row["comparison"], row["mediator"])
            for row in rows
            if row["effect"] == "HIM" and not is_structural_zero(row)
        }
        kept = [
            row
            for row in rows
            if (row["effect"] == "HDM" and not is_structural_zero(row))
            or (row["effect"] == "HTM" and (row["comparison"], row["mediator"]) in with_descendants)
        ]
        return sorted(kept, key=_get_significance_key)

    @cached_property
    def mediators(self) -> list[str]:
        """All mediators, most significant first."""
        ranked = [row["mediator"] for row in self.mediator_effects]
        return list(dict.fromkeys([*ranked, *self.study.design.options.mediators]))

    @cached_property
    def proportions(self) -> list[ProportionMediated]:
        """The proportion mediated in each comparison."""
        draws = self._draws.bootstrap.estimate[0].reshape(
            len(self.overall), len(self.request.rows), len(self.study.bootstrap)
        )
        return [
            _estimate_proportion(rows, total, direct, self.interval)
            for rows, (total, direct, *_) in zip(self.overall, draws, strict=True)
        ]

    # Moderation

    @cached_property
    def _slope_rows(self) -> list[EffectRow]:
        """As in `Fit.heterogeneity`, but a binary numeric moderator changes between its two values."""
        spec, request = self.study.design.spec, EffectRequest(self.study, requested=MAIN_EFFECTS)
        changes = [
            (x, *step)
            for x in spec.get_variables_by_role("moderator")
            for step in list_moderator_steps(spec, x)
        ]
        if not changes:
            return []
        numbers = summarize_slopes(request, self.interval)
        lengths = [end - start if x.is_binary else 1.0 for x, start, end in changes]
        numbers |= {name: numbers[name] * np.array(lengths)[:, None] for name in _SCALED_COLUMNS}
        labels = pd.DataFrame(
            [
                (x.name, label_moderator_change(x, start, end), start, end)
                for x, start, end in changes
            ],
            columns=["moderator", "change", "start", "end"],
        )
        return _to_rows(labels, request, numbers)

    @cached_property
    def slopes(self) -> list[EffectRow]:
        """The slopes of HTE, HDE and HIE that are not structural zeros, most significant first."""
        rows = [row for row in self._slope_rows if not is_structural_zero(row)]
        # Without intervals they cannot be ranked, as each moderator has its own units.
        return sorted(rows, key=_get_significance_key) if self.interval.n_boot else rows

    @cached_property
    def joint_tests(self) -> list[EffectRow]:
        """For each comparison and effect that has a slope, the test that all its slopes are zero."""
        tests = {
            (row["comparison"], MAIN_EFFECTS.index(row["effect"])): row["joint_p_value"]
            for row in self.slopes
            if not np.isnan(row["joint_p_value"])
        }
        return [
            {"comparison": comparison, "effect": MAIN_EFFECTS[effect], "p_value": p_value}
            for (comparison, effect), p_value in sorted(tests.items())
        ]

    @cached_property
    def moderators(self) -> list[str]:
        """All moderators, most significant first."""
        ranked = [row["moderator"] for row in self.slopes]
        return list(dict.fromkeys([*ranked, *self.study.design.options.moderators]))

    # Data frames

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return new data frames of all the estimates and diagnostics, by name."""
        overall = [
            row
            for rows in self.overall
            for row in rows.values()
            if row["effect"] in MAIN_EFFECTS or not is_structural_zero(row)
        ]
        proportions = [
            {"comparison": k, **each._asdict()} for k, each in enumerate(self.proportions)
        ]
        return {
            "effects": self._tabulate_rows(overall, ["effect", *INFERENCE_COLUMNS]),
            "proportion": self._tabulate_rows(proportions, ["estimate", "conf_low", "conf_high"]),
            "mediators": self._tabulate_rows(
                self.mediator_effects,
                ["mediator", "effect", *INFERENCE_COLUMNS, "bound_low", "bound_high"],
            ),
            "joint_tests": self._tabulate_rows(self.joint_tests, ["effect", "p_value"]),
            "slopes": self._tabulate_rows(
                self.slopes, ["moderator", "change", "effect", *INFERENCE_COLUMNS]
            ),
            "problems": build_diagnostics_frame([*self.violations, *self.estimation_problems]),
        }

    def _tabulate_rows(self, rows: list[EffectRow], columns: list[str]) -> pd.DataFrame:
        """Tabulate the `columns` of `rows`, after `treated` and `level` if there are several."""
        leading = {
            name: [values[row["comparison"]] for row in rows]
            for name, values in get_comparison_labels(self.study.design).items()
        }
        return pd.DataFrame(leading | {name: [row[name] for row in rows] for name in columns})


def is_structural_zero(row: EffectRow) -> bool:
    """Whether an effect is exactly zero under every order and in every resample."""
    is_zero = row["estimate"] == row["bound_low"] == row["bound_high"] == 0
    return is_zero and not (row["conf_low"] < 0 or row["conf_high"] > 0 or row["std_error"] > 0)


def excludes_zero(row: EffectRow) -> bool:
    """Whether an effect's confidence interval excludes zero."""
    return row["conf_low"] > 0 or row["conf_high"] < 0


def _to_rows(
    profiles: pd.DataFrame, request: EffectRequest, numbers: Statistics
) -> list[EffectRow]:
    table = build_effect_table(profiles, get_row_labels(request), numbers)
    comparison = table.index % request.rows_per_population // len(request.rows)
    return table.assign(index=table.index, comparison=comparison).to_dict("records")


def _get_significance_key(row: EffectRow) -> tuple[float, float]:
    """Sort by p-value, then by |z|, or by the absolute estimate if there is no standard error."""
    error = row["std_error"] if row["std_error"] > 0 else 1.0
    return np.nan_to_num(row["p_value"], nan=np.inf), -abs(row["estimate"]) / error


def label_moderator_change(moderator: Variable, start: float, end: float) -> str:
    """Label the change that a slope refers to. Boundary knots are single rows' values, so are omitted."""
    if moderator.is_discrete:
        return " versus ".join(format_level(moderator.decode_value(code)) for code in (end, start))
    if not moderator.knots:
        return "per unit"
    if start == moderator.knots[0]:
        return f"per unit below {end:.4g}"
    if end == moderator.knots[-1]:
        return f"per unit above {start:.4g}"
    return f"per unit from {start:.4g} to {end:.4g}"


def _estimate_proportion(
    rows: dict[str, EffectRow], total_draws: Array, direct_draws: Array, interval: Interval
) -> ProportionMediated:
    total, direct, indirect = (rows[name]["estimate"] for name in MAIN_EFFECTS)
    with_interaction = abs(total - direct - indirect) > _ADDITIVITY_TOLERANCE * abs(total)
    if interval.n_boot and not excludes_zero(rows["HTE"]):
        return ProportionMediated(undefined=UndefinedProportion.TOTAL_MAY_BE_ZERO)
    if total and 0 <= (proportion := 1 - direct / total) <= 1:
        if not interval.n_boot:
            return ProportionMediated(proportion, with_interaction=with_interaction)
        proportion_draws = 1 - np.divide(
            direct_draws, total_draws, out=np.ones(len(total_draws)), where=total_draws != 0
        )
        low, high = interval.compute_percentiles(proportion_draws, proportion_draws)
        return ProportionMediated(proportion, float(low), float(high), with_interaction)
    if interval.n_boot:
        parts = np.stack([direct_draws, total_draws - direct_draws])
        low, high = interval.compute_percentiles(parts, parts)
        if (low > 0).any() and (high < 0).any():
            return ProportionMediated(undefined=UndefinedProportion.OPPOSITE_SIGNS)
    return ProportionMediated(undefined=UndefinedProportion.OUT_OF_RANGE)
