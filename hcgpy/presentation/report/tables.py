"""The report's tables: each formatted for the page, and complete as a CSV download."""

import base64
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from hcgpy.errors import InputError
from hcgpy.formatting import format_level
from hcgpy.graph.table import EFFECT_DESCRIPTIONS
from hcgpy.inference.effect_values import OVERALL
from hcgpy.presentation.disclosure.tables import redact_table
from hcgpy.presentation.labels import format_effect
from hcgpy.presentation.report.budget import count_affordable_profiles
from hcgpy.presentation.report.explorer import Explorer
from hcgpy.presentation.report.participants import tabulate_baseline, tabulate_variables
from hcgpy.presentation.summary import description
from hcgpy.presentation.summary.number_format import (
    NumberFormat,
    format_interval_name,
    format_p_cell,
)
from hcgpy.results.decomposition import (
    tabulate_decomposition,
    tabulate_evalues,
    tabulate_potential_outcome_means,
)
from hcgpy.results.edges import tabulate_edges
from hcgpy.results.effects import read_effect_request, tabulate_effects
from hcgpy.results.form import tabulate_added_terms
from hcgpy.results.mediation import tabulate_mediator_sensitivity, tabulate_paths
from hcgpy.results.spreadsheet import encode_csv

# About one printed page of a table, and half of one for the paths of each comparison.
_MAX_DISPLAYED_ROWS, _MAX_PATHS = 40, 20
# Paths need a fit of every plausible order in every resample, which is slow with more mediators.
_MAX_PATH_MEDIATORS = 12
# The time budget of each table that needs further passes over the rows.
_SECONDS_PER_TABLE = 4.0
_SCALE_NAMES = {
    "ratio": "ratios",
    "odds": "odds ratios",
    "rmst": "differences in restricted mean survival time",
    "hazard": "hazard ratios",
}
# On the page an upper limit shares its lower limit's cell; standard errors are in the download.
_HIDDEN_COLUMNS = ("conf_high", "bound_high", "std_error")
_HEADINGS = {
    "p_value": "p",
    "bound_low": "over orders",
    "e_value": "E-value",
    "e_value_limit": "E-value of the limit",
    "rho_zero": "correlation at zero effect",
    "rho_zero_low": "minimum over orders",
    "rho_zero_high": "maximum over orders",
    "frequency": "selection frequency",
}


@dataclass(frozen=True)
class TableSpec:
    """A table's identifier, title and caption, and the function that computes it."""

    name: str
    title: str
    caption: str
    compute: Callable[[], pd.DataFrame]
    same_units: bool = True
    cost: int = 0  # the number of profiles that take about as long to evaluate


@dataclass(frozen=True)
class ReportTable:
    """A computed table, as the template reads it."""

    spec: TableSpec
    cells: dict[str, list[str]]  # the first rows, by heading
    numeric_headings: set[str]
    row_count: int
    csv: str  # Base64-encoded


class TableBuilder:
    """Builds the tables that apply to one fit."""

    def __init__(self, explorer: Explorer) -> None:
        self.explorer, self.overview = explorer, explorer.overview
        self.labels, self.policy = explorer.labels, explorer.overview.policy
        self.study, self.interval = self.overview.study, self.overview.interval

    def build_tables(self) -> tuple[list[ReportTable], list[str]]:
        """Return the non-empty tables, and the reason for each that could not be computed."""
        tables, omissions = [], []
        for spec in self._list_specs():
            if spec.cost > count_affordable_profiles(self.study, _SECONDS_PER_TABLE):
                omissions.append(f"{spec.title}: Too slow for a fit this large. Call its method.")
                continue
            try:
                frame = spec.compute()
            except InputError as error:
                omissions.append(f"{spec.title}: {error.cause}")
                continue
            if len(frame):
                cells = self._format_cells(frame.head(_MAX_DISPLAYED_ROWS), spec.same_units)
                csv = base64.b64encode(encode_csv(frame)).decode()
                tables.append(ReportTable(spec, *cells, len(frame), csv))
        return tables, omissions

    def _list_specs(self) -> Iterator[TableSpec]:
        study, overview, interval = self.study, self.overview, self.interval
        design, frames = study.design, overview.build_tables()
        family = design.spec.outcome.family
        caption = f"Differences in {self.labels.format_outcome_mean()}."
        if "interaction" in set(frames["effects"]["effect"]):
            caption += f" {description.describe_interaction(study)}"
        yield TableSpec("effects", "Average effects", caption, frames["effects"].copy)
        for scale in () if family.is_linear else (s for s in family.scales if s in _SCALE_NAMES):
            yield TableSpec(
                f"effects-{scale}",
                f"Average effects as {_SCALE_NAMES[scale]}",
                f"Contrasts of the same potential outcomes, as marginal {_SCALE_NAMES[scale]}.",
                partial(self._tabulate_overall_effects, scale),
            )
        yield TableSpec(
            "mediators",
            "Effects through each mediator",
            f"Most significant first. {description.HDM_DEFINITION}. Where it is listed, "
            f"{description.HTM_DEFINITION}, and any interval covers all their plausible orders.",
            frames["mediators"].copy,
        )
        yield TableSpec(
            "joint-tests",
            "Joint tests of moderation",
            "Each tests that an effect has no slope in any moderator.",
            frames["joint_tests"].copy,
        )
        yield TableSpec(
            "slopes",
            "Slopes in the moderators",
            "The change in each effect, with the other moderators held at their sample distribution.",
            frames["slopes"].copy,
            same_units=False,
        )
        yield TableSpec(
            "effects-by-moderator",
            "Effects by moderator",
            "Each is conditional on that value alone, as when one control is set.",
            self.explorer.tabulate_conditional_effects,
        )
        yield TableSpec(
            "decompose",
            "Decomposition of the total effect",
            "Natural and controlled effects. CDE holds each mediator at its mean or first level. "
            "PM has no interval where the total effect may be zero.",
            self._tabulate_decomposition,
            cost=2,
        )
        yield TableSpec(
            "means",
            "Means of the potential outcomes",
            "Y(1, M(0)) is the outcome under treatment, with the mediators as under the control.",
            partial(tabulate_potential_outcome_means, study, None, interval, "given", "difference"),
        )
        yield TableSpec(
            "edges",
            "Edges",
            "The selected edges from the treatment, its interactions and the mediators; then the "
            "other edges from the treatment to a mediator and from a mediator to the outcome.",
            self._tabulate_edges,
            same_units=False,
        )
        if 1 < len(overview.mediators) <= _MAX_PATH_MEDIATORS:
            yield TableSpec(
                "paths",
                "Path-specific effects",
                f"The effect along one chain of mediators alone: up to {_MAX_PATHS}, largest first.",
                partial(tabulate_paths, study, None, _MAX_PATHS, interval, "given"),
                cost=4,
            )
        yield TableSpec(
            "sensitivity",
            "Sensitivity to confounding of a mediator",
            "The correlation between the errors of a mediator and of the outcome at which the estimate "
            "would be zero. It is blank if there is none.",
            self._tabulate_rho_zero,
            cost=2,
        )
        yield TableSpec(
            "evalues",
            "E-values",
            "The risk ratio that an unmeasured confounder would need with both the cause and the "
            "outcome to explain an effect away. A continuous outcome's ratio is approximate.",
            partial(tabulate_evalues, study, None, interval, "given"),
        )
        yield TableSpec(
            "form",
            "Terms selected from the data",
            "The movement is the largest change in an effect, in standard errors, if the term is removed.",
            partial(tabulate_added_terms, design),
        )
        yield TableSpec(
            "variables", "Variables", "The model's columns.", partial(tabulate_variables, design)
        )
        yield TableSpec(
            "baseline",
            "Baseline characteristics",
            "The mean (standard deviation) or percentage, weighted and imputed as in the fit. A column "
            "is withheld if one row dominates it, or if it has a small cell.",
            partial(tabulate_baseline, self.policy),
        )

    def _tabulate_overall_effects(self, scale: str) -> pd.DataFrame:
        # Requesting the overview's effects reuses the estimator's cached results.
        request = read_effect_request(self.study, scale, self.overview.request.requested)
        table = tabulate_effects(request, None, self.interval)
        table = table[table["effect"].isin(OVERALL)]
        return table.drop(columns=["mediator", "bound_low", "bound_high"])

    def _tabulate_decomposition(self) -> pd.DataFrame:
        table = tabulate_decomposition(self.study, None, None, self.interval, "given", "difference")
        return redact_table(self.policy, "decompose", table)

    def _tabulate_edges(self) -> pd.DataFrame:
        spec = self.study.design.spec
        table = redact_table(self.policy, "edges", tabulate_edges(self.study, self.interval))
        column = pd.Index(spec.labels).get_indexer(table["source"])
        node = spec.predictor_nodes[pd.Index(spec.predictor_labels).get_indexer(table["target"])]
        role, is_outcome = spec.roles[column], node == len(spec.mediators)
        on_path = (role == "treatment") | ((role == "mediator") & is_outcome)
        table = table[(column >= spec.n_baseline) & (table["selected"] | on_path)]
        table = table.drop(columns=["frequency_forward", "frequency_reverse", "origin"])
        return table.sort_values("selected", ascending=False, kind="stable")

    def _tabulate_rho_zero(self) -> pd.DataFrame:
        no_interval = replace(self.interval, n_boot=0)
        table = tabulate_mediator_sensitivity(self.study.drop_resamples(), None, 0.0, no_interval)
        rank = table["mediator"].map(self.overview.mediators.index)
        kept = ["treated", "level", "mediator", "effect", "rho_zero"]
        if (table["rho_zero_low"] < table["rho_zero_high"]).any():
            kept += ["rho_zero_low", "rho_zero_high"]
        return table.iloc[np.argsort(rank, kind="stable")].filter(kept)

    def _format_cells(
        self, frame: pd.DataFrame, same_units: bool
    ) -> tuple[dict[str, list[str]], set[str]]:
        """Return the formatted columns by heading, and the headings of the numeric ones.

        An estimate shares a number format with its limits and bounds. Other columns have their own.
        """
        estimate = next((name for name in ("estimate", "weight", "ratio") if name in frame), None)
        style = NumberFormat.from_array(
            frame.filter([estimate, "conf_low", "conf_high"]), same_units
        )
        headings = _HEADINGS | {"conf_low": format_interval_name(self.interval.level)}
        cells, numeric_headings = {}, set()
        for name, column in frame.items():
            heading = headings.get(name, name)
            if name in _HIDDEN_COLUMNS or (column.isna().all() and name != "rho_zero"):
                continue
            if name == "conf_low":
                texts = list(map(style.format_interval, column, frame["conf_high"], strict=True))
                if "meaning" in frame:  # The interval of PM is withheld for another reason.
                    is_blank = (frame["effect"] == "PM") & column.isna()
                    texts = np.where(is_blank, "", texts).tolist()
            elif name == "bound_low":
                texts = list(map(style.format_bounds, column, frame["bound_high"], strict=True))
            elif name == "p_value":
                texts = list(map(format_p_cell, column))
            elif name == estimate:
                texts = list(map(style.format_number, column))
            elif column.dtype.kind == "f" and name not in ("treated", "level"):
                column_style = NumberFormat.from_array(column.to_frame(), digits=3)
                texts = list(map(column_style.format_number, column))
            else:
                cells[heading] = [self._format_label(name, value) for value in column]
                continue
            if any(texts) or name == "rho_zero":
                cells[heading] = texts
                numeric_headings.add(heading)
        return cells, numeric_headings

    def _format_label(self, column: str, value: object) -> str:
        if isinstance(value, bool) and column in ("selected", "oriented"):
            return "yes" if value else "no"
        text = "" if pd.isna(value) else format_level(value)
        if column in ("mediator", "moderator", "source", "target", "equation", "variable"):
            return self.labels.format_column(text)
        if column == "effect" and text in EFFECT_DESCRIPTIONS:
            return format_effect(text)
        return self.labels.format_path(text) if column == "path" else text
