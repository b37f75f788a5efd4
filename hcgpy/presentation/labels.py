"""Display labels for the variables, terms, profiles and effects of a design."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from hcgpy.design.design import Design
from hcgpy.formatting import format_level
from hcgpy.graph.table import EFFECT_DESCRIPTIONS
from hcgpy.model.terms import Term
from hcgpy.model.variables import Variable


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels of one design. `labels[name]` is the label of a data column, or else its name."""

    design: Design

    def __getitem__(self, name: str) -> str:
        return self._variable_labels.get(name, name)

    @cached_property
    def _variable_labels(self) -> dict[str, str]:
        """Each data column's label, followed by its name if another column has the same label."""
        options = self.design.options
        labels = {name: options.get_label(name) for name in options.list_columns()}
        counts = Counter(labels.values())
        return {
            name: label if counts[label] == 1 or label == name else f"{label} ({name})"
            for name, label in labels.items()
        }

    @cached_property
    def _column_labels(self) -> dict[str, str]:
        """The labels of the model matrix's columns and the linear predictors, by name."""
        spec = self.design.spec
        labels = {}
        for variable in spec.variables:
            name, label = variable.name, self[variable.name]
            for column in [*variable.labels, *spec.predictor_labels]:
                if label != name and column.startswith(f"{name}["):
                    labels[column] = f"{label} {column.removeprefix(name)}"
        labels |= self._variable_labels
        for product, left, right in spec.interaction_columns:
            factors = spec.labels[left], spec.labels[right]
            labels[spec.labels[product]] = " × ".join(labels.get(name, name) for name in factors)
        return labels

    def _has_label(self, term: Term) -> bool:
        return any(self[name] != name for name in term.variables)

    def format_column(self, name: str) -> str:
        """The label of a data column, a factor level, a spline basis column or an interaction."""
        return self._column_labels.get(name, name)

    def format_term(self, term: Term) -> str:
        """The label of a term in a figure. Without labels it is its name in the edge table."""
        if not self._has_label(term):
            return term.name
        return " × ".join(self[name] for name in term.variables)

    def format_term_column(self, index: int) -> str:
        """As `format_term`, for the model matrix's column at `index`."""
        spec = self.design.spec
        name, term = spec.labels[index], spec.all_terms[spec.column_terms[index]]
        return self.format_column(name) if self._has_label(term) else name

    def format_path(self, path: str) -> str:
        """The label of a path of mediators, given as ``"m1 -> m2"``."""
        return " → ".join(self[name] for name in path.split(" -> "))

    def format_profiles(self, profiles: pd.DataFrame) -> list[str]:
        """A label for each row, such as ``age = 30, sex = 1``."""
        names = profiles.columns
        return [
            ", ".join(f"{self[name]} = {format_level(profiles[name].iloc[row])}" for name in names)
            for row in range(len(profiles))
        ]

    def format_comparisons(self, indices: Sequence[int]) -> list[str]:
        """A label for each comparison: its arm and its outcome level, where those differ."""
        spec, comparisons = self.design.spec, [self.design.comparisons[k] for k in indices]
        coded: list[tuple[Variable, list[float]]] = [
            (spec.treatment, [comparison.treated for comparison in comparisons]),
            (spec.outcome, [comparison.level or 0 for comparison in comparisons]),
        ]
        varying = {
            variable.name: list(map(variable.decode_value, codes))
            for variable, codes in coded
            if len(set(codes)) > 1
        }
        return self.format_profiles(pd.DataFrame(varying, range(len(comparisons))))

    def format_outcome(self, level: int | None = None) -> str:
        """The quantity that effects act on: the outcome, or the probability of its `level`."""
        outcome = self.design.spec.outcome
        label = self[outcome.name]
        if level is None:
            return outcome.family.describe_mean(label, outcome.levels or [])
        return f"the probability that {label} = {format_level(outcome.decode_value(level))}"

    def format_outcome_mean(self, level: int | None = None) -> str:
        """As `format_outcome`, but a plain mean is named as a mean or as a probability."""
        outcome = self.design.spec.outcome
        if level is None and outcome.family.is_linear and outcome.levels:
            level = 1
        text = self.format_outcome(level)
        return f"the mean of {text}" if text == self[outcome.name] else text


def format_effect(effect: str) -> str:
    """An effect's abbreviation with its meaning, such as ``HTE (total effect)``."""
    return f"{effect} ({EFFECT_DESCRIPTIONS[effect]})"
