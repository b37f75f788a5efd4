"""Find the arms, moderator levels and events with too few observations for an ordinary interval."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hcgpy.design.design import Design
from hcgpy.errors import warn
from hcgpy.formatting import format_count, format_level
from hcgpy.inference.intervals import Statistics
from hcgpy.inference.study import Study
from hcgpy.messages import format_confidential
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array
from hcgpy.sampling.audit import count_cells

# A smaller cell is sparse, by the usual rule of ten observations or events per parameter.
MIN_CELL_SIZE = 10
# A warning names this many sparse cells, so that it stays a few lines long.
_MAX_NAMED_CELLS = 3


class SparseCell(NamedTuple):
    """A cell with fewer than `MIN_CELL_SIZE` rows, clusters or events."""

    size: int
    column: str
    description: str


def find_sparse_cells(design: Design) -> list[SparseCell]:
    """Return the sparse cells, smallest first."""
    if not design.sample.has_all_rows and design.sample.cell_counts is None:
        return []  # An older saved fit has only its subsample's counts, which are too low.
    return sorted([*_find_sparse_levels(design), *_find_sparse_events(design)])


def warn_if_withheld(study: Study, numbers: Statistics) -> None:
    """Warn with the number of estimates whose intervals are withheld, and the cause."""
    withheld = np.isnan(numbers["conf_low"]) & ~np.isnan(numbers["estimate"])
    if len(study.bootstrap) and withheld.any():
        cells = find_sparse_cells(study.design)[:_MAX_NAMED_CELLS]
        cause = "".join(f" {cell.description}" for cell in cells)
        cause = format_confidential(cause or " A few rows have high leverage or large weights.")
        count = format_count(int(withheld.sum()), "estimate")
        warn(f"No interval is given for {count}, as the data are too sparse.{cause}")


def get_cell_counts(design: Design, observed_only: bool = False) -> dict[str, Array]:
    """Return `count_cells` of all the rows used, as arrays. `observed_only` omits imputed values."""
    sample = design.sample
    counts = None if sample.has_all_rows else sample.cell_counts
    if counts is None:
        values = sample.values[0]
        if observed_only and len(sample.values) > 1:
            is_imputed = (sample.values != values).any(axis=0)
            if sample.missing_mask is not None:
                is_imputed |= sample.missing_mask
            values = np.where(is_imputed, np.nan, values)
        counts = count_cells(design.spec, values, sample.clusters)
    return {name: np.array(table) for name, table in counts.items()}


def _label_levels(variable: Variable) -> list[str]:
    levels = variable.levels or [variable.low, variable.high]
    return [f"{variable.name} = {format_level(level)}" for level in levels]


def _find_sparse_levels(design: Design) -> Iterator[SparseCell]:
    """Yield the sparse arms, and each moderator level that is sparse in one of the other arms."""
    treatment, counts = design.spec.treatment, get_cell_counts(design)
    unit = "cluster" if design.sample.n_clusters else "row"
    large_arms = {}
    for index, arm in enumerate(_label_levels(treatment) if treatment.levels else ()):
        if (size := int(counts[treatment.name][index, -1])) < MIN_CELL_SIZE:
            yield SparseCell(size, treatment.name, f"{arm} in only {format_count(size, unit)}.")
        else:
            large_arms[index] = arm
    for moderator in design.spec.get_variables_by_role("moderator"):
        if moderator.is_discrete:
            for level, row in zip(
                _label_levels(moderator), counts[moderator.name].tolist(), strict=True
            ):
                sizes = [(row[index], arm) for index, arm in large_arms.items()]
                size, arm = min(sizes, default=(row[-1], ""))
                if size < MIN_CELL_SIZE:
                    cell = f"Where {level}, {arm}" if arm else level
                    description = f"{cell} in only {format_count(size, unit)}."
                    yield SparseCell(size, moderator.name, description)


def _find_sparse_events(design: Design) -> Iterator[SparseCell]:
    """Yield each event of a non-Gaussian variable that is rare overall, or else in one arm."""
    spec, data = design.spec, design.data
    labels = _label_levels(spec.treatment) if spec.treatment.levels else []
    arms = [(arm, data.get_coded(spec.treatment.name) == k) for k, arm in enumerate(labels)]
    for equation in spec.nonlinear_equations:
        for event, occurred in data.list_events(equation):
            size, cell = int(occurred.sum()), event
            if size >= MIN_CELL_SIZE and arms:
                size, arm = min((int((occurred & in_arm).sum()), arm) for arm, in_arm in arms)
                cell = f"Where {arm}, {event}"
            if size < MIN_CELL_SIZE:
                yield SparseCell(
                    size, equation.name, f"{cell} in only {format_count(size, 'row')}."
                )
