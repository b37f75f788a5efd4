"""The report's findings, in sentences. A sign is stated only if an interval excludes zero."""

from collections.abc import Iterator

import numpy as np

from hcgpy.formatting import format_count, format_level, join_names
from hcgpy.graph.table import EFFECT_DESCRIPTIONS
from hcgpy.presentation.disclosure.study import SharedOverview
from hcgpy.presentation.labels import Labels
from hcgpy.presentation.summary import description
from hcgpy.presentation.summary.number_format import (
    NumberFormat,
    format_interval_name,
    format_p_phrase,
)
from hcgpy.results.overview import (
    MAIN_EFFECTS,
    EffectRow,
    excludes_zero,
    is_structural_zero,
)

# The prose covers this many total effects, and this many items of any other list. The tables have all.
_MAX_TOTAL_EFFECTS, _MAX_ITEMS = 6, 3


class FindingsWriter:
    """Writes the paragraphs on one fit's total effect, mediation and moderation."""

    def __init__(self, overview: SharedOverview, labels: Labels) -> None:
        self.overview, self.labels = overview, labels
        self._comparison_labels = labels.format_comparisons(range(len(overview.overall)))
        self._style = NumberFormat.from_effects(
            row for rows in overview.overall for row in rows.values()
        )

    def write_paragraphs(self) -> dict[str, list[str]]:
        """Return the paragraphs under each heading that has any."""
        count = len(self.overview.overall)
        shown = range(min(count, _MAX_TOTAL_EFFECTS))
        totals = [" ".join(self._describe_total_effect(k)) for k in shown]
        if count > len(shown):
            totals.append(f"The tables have the other {count - len(shown)} comparisons.")
        decompositions = [
            " ".join(self._describe_decomposition(k)) for k in shown if count <= _MAX_ITEMS
        ]
        sections = {
            "Total effect": totals,
            "Mediation": [*decompositions, *self._describe_mediators()],
            "Moderation": list(self._describe_moderation()),
        }
        return {heading: paragraphs for heading, paragraphs in sections.items() if paragraphs}

    def _format_estimate(self, row: EffectRow, style: NumberFormat | None = None) -> str:
        style, interval = style or self._style, self.overview.interval
        estimate = style.format_number(row["estimate"])
        if not interval.n_boot:
            return estimate
        if np.isnan(row["conf_low"]):
            return f"{estimate} (too few data for an interval)"
        limits = style.format_interval(row["conf_low"], row["conf_high"])
        return f"{estimate} ({format_interval_name(interval.level)} {limits})"

    def _format_comparison_suffix(self, row: EffectRow) -> str:
        label = self._comparison_labels[row["comparison"]]
        return f" ({label})" if label else ""

    def _label_effect(self, row: EffectRow) -> str:
        return EFFECT_DESCRIPTIONS[row["effect"]] + self._format_comparison_suffix(row)

    def _describe_total_effect(self, comparison: int) -> Iterator[str]:
        design, row = self.overview.study.design, self.overview.overall[comparison]["HTE"]
        treatment, (treated, level) = design.spec.treatment, design.comparisons[comparison]
        start, end = (
            format_level(treatment.decode_value(value)) for value in (design.control, treated)
        )
        yield (
            f"Setting {self.labels[treatment.name]} to {end} instead of {start} changes "
            f"{self.labels.format_outcome_mean(level)} by an estimated {self._format_estimate(row)}."
        )
        if excludes_zero(row):
            yield f"The data support {'an increase' if row['conf_low'] > 0 else 'a decrease'}."
        elif not np.isnan(row["conf_low"]):
            yield "The interval includes zero, so the sign of the effect is not established."

    def _describe_decomposition(self, comparison: int) -> Iterator[str]:
        rows, mediators = self.overview.overall[comparison], self.overview.mediators
        direct, indirect = (
            "zero, as the model has no such path"
            if is_structural_zero(row)
            else self._format_estimate(row)
            for row in (rows["HDE"], rows["HIE"])
        )
        through = self.labels[mediators[0]] if len(mediators) == 1 else "the mediators"
        yield (
            f"The {self._label_effect(rows['HIE'])}, through {through}, is {indirect}. The direct "
            f"effect, with each mediator as under the control, is {direct}."
        )
        if "interaction" in rows and not is_structural_zero(rows["interaction"]):
            yield description.describe_interaction(self.overview.study)
            yield f"Its estimate is {self._format_estimate(rows['interaction'])}."
        if not any(is_structural_zero(rows[name]) for name in MAIN_EFFECTS):
            yield description.describe_proportion(self.overview.proportions[comparison])

    def _describe_mediators(self) -> Iterator[str]:
        overview = self.overview
        rows, count = overview.mediator_effects, len(overview.mediators)
        if not rows or (count == 1 and len(overview.overall) <= _MAX_ITEMS):
            return
        top_rows: dict[str, EffectRow] = {}
        for row in filter(excludes_zero, rows) if overview.interval.n_boot else rows:
            top_rows.setdefault(row["mediator"], row)
        estimates = "; ".join(
            f"{self.labels[name]}, {row['effect']}{self._format_comparison_suffix(row)} "
            f"{self._format_estimate(row)}"
            for name, row in list(top_rows.items())[:_MAX_ITEMS]
        )
        if not overview.interval.n_boot:
            yield f"The largest estimates are through {estimates}."
        elif not top_rows:
            yield "No single mediator is established: none has an interval that excludes zero."
        else:
            opening = "That is" if len(top_rows) == 1 else "The most significant are"
            yield (
                f"An interval excludes zero for {len(top_rows)} of {format_count(count, 'mediator')}, "
                f"with no adjustment for multiple testing. {opening} {estimates}."
            )

    def _describe_moderation(self) -> Iterator[str]:
        overview = self.overview
        if not overview.study.design.options.moderators:
            return
        if not overview.unredacted.slopes:
            yield "In this model no effect changes with a moderator."
            return
        if not overview.slopes:
            yield "The slopes of the effects in the moderators are withheld."
            return
        if not overview.joint_tests:
            reason = (
                "the data are too sparse" if overview.interval.n_boot else "there are no resamples"
            )
            yield f"Moderation was not tested, as {reason}."
            return
        tests = sorted(overview.joint_tests, key=lambda test: test["p_value"])
        significant = [test for test in tests if test["p_value"] <= 1 - overview.interval.level]
        if not significant:
            results = [f"{self._label_effect(t)} {format_p_phrase(t['p_value'])}" for t in tests]
            yield (
                f"No joint test finds a slope in the moderators: {join_names(results, _MAX_ITEMS)}. "
                "That does not show that the effects are homogeneous."
            )
        for test in significant[:_MAX_ITEMS]:
            yield " ".join(self._describe_joint_test(test))
        if len(significant) > _MAX_ITEMS:
            yield f"So do {len(significant) - _MAX_ITEMS} more; the tables have all the joint tests."

    def _describe_joint_test(self, test: EffectRow) -> Iterator[str]:
        yield (
            f"The {self._label_effect(test)} changes with the moderators "
            f"(joint test, {format_p_phrase(test['p_value'])})."
        )
        slopes = [
            row
            for row in self.overview.slopes
            if (row["comparison"], row["effect"]) == (test["comparison"], test["effect"])
        ]
        is_complete = len(self.overview.slopes) == len(self.overview.unredacted.slopes)
        subject = "Its most significant slope" + ("" if is_complete else " that is not withheld")
        for row in slopes[:1]:
            yield (
                f"{subject} is in {self.labels[row['moderator']]}, {row['change']}: "
                f"{self._format_estimate(row, NumberFormat.from_effects([row]))}."
            )
