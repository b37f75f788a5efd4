"""The sweep operator: least squares on a covariance matrix, adding or removing one column at a time.

With the columns S swept, the symmetric matrix W holds −cov(S, S)⁻¹ among S, regression
coefficients between S and the rest, and residual covariances among the rest. Only the rows of S,
the row of one response and the diagonal are stored, so a step costs |S|·d and not d².
"""

from typing import NamedTuple

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.numerics.compiled import subroutine

# Indices of the last two entries of `SweepState.indices`, and of the last row of its `table`.
COUNT, RESPONSE, DIAGONAL = -2, -1, -1


class SweepState(NamedTuple):
    """The state of a regression on `d` columns, or a stack of such states."""

    table: Array  # (d + 1, d): the rows of W that are stored, then its diagonal
    indices: Array  # (d + 2,): the swept columns, their count, the response or −1
    swept: Array  # (d,) bool


def allocate_sweep(d: int, *stack: int) -> SweepState:
    """Allocate one state, or a stack of states with the leading shape `stack`."""
    return SweepState(
        np.empty((*stack, d + 1, d)),
        np.empty((*stack, d + 2), np.int64),
        np.empty((*stack, d), np.bool_),
    )


@subroutine
def get_state(stack: SweepState, k: int) -> SweepState:
    """Return a view of state `k` of a stack."""
    return SweepState(stack.table[k], stack.indices[k], stack.swept[k])


@subroutine
def reset_state(cov: Array, sweep: SweepState) -> None:
    """Initialize a state with no swept column and no response."""
    for j in range(len(cov)):
        sweep.table[DIAGONAL, j] = cov[j, j]
        sweep.swept[j] = False
    sweep.indices[COUNT] = 0
    sweep.indices[RESPONSE] = -1


@subroutine
def copy_state(source: SweepState, target: SweepState) -> None:
    """Copy `source` into `target`, skipping the rows of W that are not stored."""
    d, count = len(source.swept), source.indices[COUNT]
    for k in range(count + 2):
        row = source.indices[k] if k < count else d if k == count else source.indices[RESPONSE]
        old, new = source.table[row], target.table[row]
        for j in range(d):
            new[j] = old[j]
    for j in range(d):
        target.swept[j] = source.swept[j]
    for j in range(d + 2):
        target.indices[j] = source.indices[j]


@subroutine
def compute_row(cov: Array, sweep: SweepState, column: int) -> None:
    """Compute and store the row of W for an unswept `column`."""
    table, members = sweep.table, sweep.indices
    row, cov_row = table[column], cov[column]
    for j in range(len(row)):
        row[j] = cov_row[j]
    for k in range(members[COUNT]):
        other, factor = table[members[k]], cov_row[members[k]]
        for j in range(len(row)):
            row[j] -= factor * other[j]
    for k in range(members[COUNT]):
        row[members[k]] = table[members[k], column]


@subroutine
def set_response(cov: Array, sweep: SweepState, column: int) -> None:
    """Make an unswept column the response, whose row every later step keeps up to date."""
    compute_row(cov, sweep, column)
    sweep.indices[RESPONSE] = column


@subroutine
def toggle_column(cov: Array, sweep: SweepState, column: int) -> None:
    """Sweep `column` into the regression, or reverse the sweep if it is already swept."""
    table, members = sweep.table, sweep.indices
    count, entering = members[COUNT], not sweep.swept[column]
    if entering:
        compute_row(cov, sweep, column)
    else:
        count -= 1
        for k in range(count):
            if members[k] == column:
                members[k] = members[count]
    pivot_row, diagonal = table[column], table[DIAGONAL]
    inverse = 1.0 / pivot_row[column]
    signed_inverse = inverse if entering else -inverse
    for k in range(count + (members[RESPONSE] >= 0)):
        row = table[members[k] if k < count else members[RESPONSE]]
        entry = row[column]
        factor = entry * inverse
        for j in range(len(row)):
            row[j] -= factor * pivot_row[j]
        row[column] = entry * signed_inverse
    for j in range(len(diagonal)):
        diagonal[j] -= pivot_row[j] * pivot_row[j] * inverse
        pivot_row[j] *= signed_inverse
    pivot_row[column] = diagonal[column] = -inverse
    members[count] = column
    members[COUNT] = count + entering
    sweep.swept[column] = entering


@subroutine
def sweep_columns(cov: Array, sweep: SweepState, mask: Array) -> None:
    """Toggle columns until the first `len(mask)` are swept exactly where `mask` is true."""
    for j in range(len(mask)):
        if sweep.swept[j] != mask[j]:
            toggle_column(cov, sweep, j)


@subroutine
def compute_block_change(
    cov: Array, sweep: SweepState, start: int, width: int, block: Array
) -> float:
    """Return the change in residual variance from toggling `width` columns, beginning at `start`.

    `block` is a work array: a square matrix of side `width + 1`.
    """
    table, members = sweep.table, sweep.indices
    for a in range(width):
        for b in range(a, width):
            if sweep.swept[start]:
                block[a, b] = table[start + a, start + b]
            else:
                block[a, b] = cov[start + a, start + b]
                for k in range(members[COUNT]):
                    block[a, b] -= cov[start + a, members[k]] * table[members[k], start + b]
        block[a, width] = table[members[RESPONSE], start + a]
    block[width, width] = 0.0
    for a in range(width):
        for b in range(a + 1, width + 1):
            factor = block[a, b] / block[a, a]
            for c in range(b, width + 1):
                block[b, c] -= factor * block[a, c]
    return block[width, width]
