"""The one-page summary of a fit: diagnostics, estimates, the graph, the model and its assumptions."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from hcgpy.diagnostics.table import Diagnostic
from hcgpy.formatting import Section, Summary, format_count, format_level, join_names
from hcgpy.messages import format_method, format_setting
from hcgpy.presentation.labels import Labels, format_effect
from hcgpy.presentation.summary import description
from hcgpy.presentation.summary.number_format import (
    NumberFormat,
    format_interval_name,
    format_p_cell,
    format_p_phrase,
)
from hcgpy.results.edges import get_learned_edges
from hcgpy.results.effects import get_comparison_labels
from hcgpy.results.overview import MAIN_EFFECTS, EffectRow, Overview, is_structural_zero
from hcgpy.structure.continuous import H1_TOLERANCE

# One printed page.
MAX_LINES = 60
# A longer label is truncated, so that a table stays about as wide as the paragraphs.
_MAX_CELL_WIDTH = 32
_UNORIENTED_MARK = "(?)"


@dataclass(frozen=True)
class _DisplayLimits:
    """The maximum length of each list. A truncated list names the method that returns all of it."""

    diagnostics: int = 5
    stacked: int = 2  # With more comparisons than this, each takes one row.
    comparisons: int = 12
    mediator_rows: int = 8
    slopes: int = 9
    equations: int = 7
    names: int = 8
    models: int = 4
    paragraph_lines: int | None = None


# Applied cumulatively until the summary fits in `MAX_LINES`. After the last, every summary does.
_LIMIT_REDUCTIONS: list[dict[str, int]] = [
    {},
    {"slopes": 6},
    {"mediator_rows": 6, "equations": 4},
    {"names": 6, "models": 2},
    {"slopes": 4, "mediator_rows": 4},
    {"equations": 0},
    {"stacked": 1, "diagnostics": 3},
    {"slopes": 3, "mediator_rows": 3, "comparisons": 7},
    {"names": 3, "diagnostics": 2, "models": 1},
    {"slopes": 1, "mediator_rows": 2, "comparisons": 5},
    {"diagnostics": 1, "comparisons": 3, "names": 2},
    {"slopes": 0, "mediator_rows": 1, "comparisons": 2, "paragraph_lines": 4},
    {"paragraph_lines": 3, "mediator_rows": 0},
    {"paragraph_lines": 2},
    {"paragraph_lines": 1},
]


@dataclass(frozen=True, repr=False)
class FitSummary(Summary):
    """The printed summary of a fit, with its estimates."""

    overview: Overview = field(kw_only=True, compare=False)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The estimates and diagnostics as data frames, not truncated, by name."""
        return self.overview.build_tables()


def summarize_study(overview: Overview) -> FitSummary:
    """Build the most detailed summary that has at most `MAX_LINES` lines."""
    builder = _SummaryBuilder(overview)
    for reduction in _LIMIT_REDUCTIONS:
        builder.limits = replace(builder.limits, **reduction)
        summary = builder.build_summary()
        if len(repr(summary).splitlines()) <= MAX_LINES:
            break
    return summary


class _SummaryBuilder:
    """Builds the sections of one fit's summary, within the current `limits`."""

    def __init__(self, overview: Overview) -> None:
        self.overview, self.study, self.design = overview, overview.study, overview.study.design
        self.limits = _DisplayLimits()
        self.labels = Labels(self.design)
        self.comparison_columns = {
            name: list(map(format_level, values))
            for name, values in get_comparison_labels(self.design).items()
        }

    def build_summary(self) -> FitSummary:
        sections = [
            *self._build_diagnostics("Read with care", self.overview.violations),
            self._build_average_effects(),
            *self._build_mediation(),
            *self._build_moderation(),
            self._build_graph(),
            Section("Model", list(self._describe_model())),
            *self._build_diagnostics("Notes", self.overview.estimation_problems),
            Section("Assumptions", list(description.list_assumptions(self.study))),
        ]
        return FitSummary(sections, self.limits.paragraph_lines, overview=self.overview)

    def _build_diagnostics(self, title: str, diagnostics: list[Diagnostic]) -> Iterator[Section]:
        lines = [f"{each.finding} {each.advice}" for each in diagnostics[: self.limits.diagnostics]]
        if omitted_count := len(diagnostics) - len(lines):
            lines.append(f"{format_method('diagnostics')} has {omitted_count} more.")
        if lines:
            yield Section(title, lines)

    def _build_average_effects(self) -> Section:
        options, overall, limits = self.design.options, self.overview.overall, self.limits
        rows = [row for each in overall for row in each.values() if not is_structural_zero(row)]
        shown = {row["effect"] for row in rows}
        notes = [
            "HDE is the pure natural direct effect, with the mediators as under the control; HIE is "
            "the pure natural indirect effect, through the mediators."
        ]
        if zeros := [name for name in MAIN_EFFECTS if name not in shown]:
            notes.append(f"Zero, as the model has no such path: {join_names(zeros)}.")
        if len(overall) <= limits.stacked:
            table = self._format_long_table(rows)
            if "interaction" in shown:
                notes.append(description.describe_interaction(self.study))
            for k, proportion in enumerate([] if zeros else self.overview.proportions):
                notes.append(description.describe_proportion(proportion, self._label_comparison(k)))
        else:
            effects = [name for name in MAIN_EFFECTS if name in shown]
            table = self._format_wide_table(overall[: limits.comparisons], effects)
            if "interaction" in shown:
                notes[0] += " They need not sum to HTE."
            if len(overall) > limits.comparisons:
                subset = f"first {limits.comparisons} of {format_count(len(overall), 'row')}"
                notes.append(_describe_truncation(subset, "effects"))
        control, *arms = description.format_treatment_values(self.design)
        contrast = f"{join_names(arms, limits.names)} versus {control} (control)"
        lines = [f"Contrast: {options.treatment} = {contrast}"]
        if model := description.describe_variable_model(self.design.spec.outcome):
            lines.append(f"{options.outcome}: {model}")
        treatment, outcome = map(self._label_with_name, (options.treatment, options.outcome))
        return Section(f"Effect of {treatment} on {outcome}", lines, table if rows else None, notes)

    def _build_mediation(self) -> Iterator[Section]:
        ranked, names = self.overview.mediator_effects, self.overview.mediators
        rows, has_intervals = ranked[: self.limits.mediator_rows], self.overview.interval.n_boot > 0
        if len(names) == 1 or not rows:
            return
        rows.sort(key=lambda row: (names.index(row["mediator"]), row["index"]))
        legend = description.HDM_DEFINITION
        legend += (
            ", and the HDMs sum to HIE." if self.study.design.spec.is_linear_in_errors else "."
        )
        if any(row["effect"] == "HTM" for row in rows):
            legend += f" {description.HTM_DEFINITION}."
        elif "HTM" not in self.overview.request.names:
            legend += f" {format_method('effects')} also has the paths through later mediators."
        if any(row["bound_low"] < row["bound_high"] for row in rows):
            if has_intervals:
                legend += " Its interval covers all their plausible orders."
            else:
                legend += " It depends on their order."
        notes = [legend]
        if len(ranked) > len(rows):
            subset = "most significant effects" if has_intervals else "largest effects"
            if (count := len({row["mediator"] for row in rows})) < len(names):
                subset += f", through {count} of {len(names)} mediators"
            notes.append(_describe_truncation(subset, "effects"))
        mediators = [_truncate_label(self.labels[row["mediator"]]) for row in rows]
        table = self._format_long_table(rows, mediator=mediators)
        yield Section("Mediation: the effect through each mediator", [], table, notes)

    def _build_moderation(self) -> Iterator[Section]:
        ranked, tests = self.overview.slopes, self.overview.joint_tests
        if not ranked:
            return
        lines, notes, max_tests = [], [], max(self.limits.names, len(MAIN_EFFECTS))
        if len(tests) > max_tests:
            tests = sorted(tests, key=lambda test: test["p_value"])
        if results := join_names(list(map(self._format_test, tests)), max_tests):
            lines.append(f"Joint test of no slope in any moderator: {results}.")
        rows = sorted(ranked[: self.limits.slopes], key=lambda row: row["index"])
        if not rows:
            notes.append(f"{format_method('heterogeneity')} has the slopes.")
        elif len(ranked) > len(rows):
            ranking = "most significant" if self.overview.interval.n_boot else "first"
            subset = f"{ranking} {len(rows)} of {format_count(len(ranked), 'slope')}"
            notes.append(_describe_truncation(subset, "heterogeneity"))
        moderators = [
            f"{_truncate_label(self.labels[row['moderator']])}, {_truncate_label(row['change'])}"
            for row in rows
        ]
        table = self._format_long_table(rows, False, moderator=moderators) if rows else None
        yield Section("Moderation: the slope of each effect in each moderator", lines, table, notes)

    def _build_graph(self) -> Section:
        options, spec, order = self.design.options, self.design.spec, self.study.orders.best
        selected, limits = get_learned_edges(self.study), self.limits
        # Edges from baseline variables are counted, and not listed.
        listable = selected & (spec.term_starts >= spec.n_baseline)
        nodes = [node for node in [*order, len(order)] if listable[node].any()]
        if len(nodes) > limits.equations:  # The last equation is kept, as it is the outcome's.
            nodes = [*nodes[: limits.equations - 1], nodes[-1]] if limits.equations else []
        lines, notes = [], []
        for node in nodes:
            terms = np.flatnonzero(listable[node]).tolist()
            parents = [self._label_parent(node, term) for term in terms]
            target = self.labels[spec.endogenous[node].name]
            lines.append(f"{target} <- {join_names(parents, limits.names)}")
            if any(parent.endswith(_UNORIENTED_MARK) for parent in parents[: limits.names]):
                notes = [f"{_UNORIENTED_MARK} marks an edge whose direction is not identified."]
        if selected.sum() > listable[nodes].sum():
            notes.append(f"{format_method('edges')} has {'the rest' if lines else 'them'}.")
        if options.debias == "full":
            notes.append("The effects adjust for every admissible edge, selected or not.")
        else:
            notes.append(
                f"With {format_setting('debias', options.debias)} only selected edges count"
                + (", so intervals may be too narrow." if options.n_boot else ".")
            )
        if options.solver == "continuous":
            h1 = self.study.point.fits.h1[0]
            status = "converged" if h1 <= H1_TOLERANCE else "did not converge"
            notes.append(f"The continuous solver {status} (h1 = {h1:.1g}).")
        counts = f"{selected.sum():,} of {self.design.n_admissible_edges:,}"
        return Section(f"Learned graph: {counts} admissible edges", lines, None, [" ".join(notes)])

    def _describe_model(self) -> Iterator[str]:
        options, spec, limits = self.design.options, self.design.spec, self.limits
        for role in ("mediators", "moderators", "covariates"):
            if names := list(map(self._label_with_name, getattr(options, role))):
                yield f"{role.capitalize()}: {join_names(names, limits.names)}"
        baseline = spec.variables[: spec.variable_index[options.treatment]]
        models = [
            f"{variable.name}: {model}"
            for variable in [*spec.mediators, *baseline]
            if (model := description.describe_variable_model(variable))
        ]
        if len(models) > limits.models:
            models[limits.models - 1] += f" ({len(models) - limits.models} more are not listed)"
        yield from models[: limits.models]
        yield from description.describe_functional_form(self.design, limits.names)
        yield description.describe_sample(self.design, limits.names)
        yield description.describe_intervals(self.design)
        yield from description.describe_screen(self.study, limits.names)

    def _label_with_name(self, name: str) -> str:
        label = self.design.options.get_label(name)
        return name if label == name else f"{label} ({name})"

    def _label_comparison(self, index: int) -> str:
        """Label a comparison by its arm or dose and its outcome level, if there are several."""
        return ", ".join(values[index] for values in self.comparison_columns.values())

    def _label_parent(self, node: int, term: int) -> str:
        """Label the source `term` of an edge into `node`, with a mark if the edge is unoriented."""
        spec, s = self.design.spec, len(self.study.orders.best)
        label = " × ".join(self.labels[name] for name in spec.terms[term].variables)
        mediator = term - spec.first_mediator_term
        if node < s and 0 <= mediator < s and self.study.orders.may_precede[node, mediator]:
            return f"{label} {_UNORIENTED_MARK}"
        return label

    def _format_test(self, test: EffectRow) -> str:
        comparison = self._label_comparison(test["comparison"])
        name = f"{test['effect']} ({comparison})" if comparison else test["effect"]
        return f"{name} {format_p_phrase(test['p_value'])}"

    def _format_comparison_columns(self, rows: list[EffectRow]) -> dict[str, list[str]]:
        return {
            name: [_truncate_label(values[row["comparison"]]) for row in rows]
            for name, values in self.comparison_columns.items()
        }

    def _format_long_table(
        self, rows: list[EffectRow], same_units: bool = True, **leading_columns: list[str]
    ) -> pd.DataFrame:
        """Format a table with one line for each estimate."""
        interval, style = self.overview.interval, NumberFormat.from_effects(rows, same_units)
        columns = leading_columns | self._format_comparison_columns(rows)
        columns["effect"] = [
            "interaction" if row["effect"] == "interaction" else format_effect(row["effect"])
            for row in rows
        ]
        columns["estimate"] = [style.format_number(row["estimate"]) for row in rows]
        if interval.n_boot:
            columns[format_interval_name(interval.level)] = [
                style.format_interval(row["conf_low"], row["conf_high"]) for row in rows
            ]
            columns["p"] = [format_p_cell(row["p_value"]) for row in rows]
        if any(bounds := [style.format_bounds(r["bound_low"], r["bound_high"]) for r in rows]):
            columns["over orders"] = bounds
        return pd.DataFrame(columns)

    def _format_wide_table(
        self, overall: list[dict[str, EffectRow]], effects: list[str]
    ) -> pd.DataFrame:
        """Format a table with one line for each comparison, and a column for each of `effects`."""
        interval = self.overview.interval
        style = NumberFormat.from_effects([r[name] for r in overall for name in effects], digits=3)
        columns = self._format_comparison_columns([rows["HTE"] for rows in overall])
        for name in effects:
            rows = [each[name] for each in overall]
            estimates = [style.format_number(row["estimate"]) for row in rows]
            cells = [estimate.rjust(max(map(len, estimates))) for estimate in estimates]
            if interval.n_boot:
                columns[f"{name} ({format_interval_name(interval.level)})"] = [
                    f"{cell} ({style.format_interval(row['conf_low'], row['conf_high'])})"
                    for cell, row in zip(cells, rows, strict=True)
                ]
            else:
                columns[format_effect(name)] = cells
        return pd.DataFrame(columns)


def _describe_truncation(subset: str, method_name: str) -> str:
    return f"Shown: the {subset}; {format_method(method_name)} has all."


def _truncate_label(text: str) -> str:
    """Remove the middle of a long label, since labels often differ at the end."""
    half = (_MAX_CELL_WIDTH - 3) // 2
    return text if len(text) <= _MAX_CELL_WIDTH else f"{text[:half]}...{text[-half:]}"
