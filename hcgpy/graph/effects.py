"""Total effects in a linear graph."""

import numpy as np

from hcgpy.numerics.arrays import Array


def compute_total_effects(b_m: Array) -> Array:
    """Return (I − B_M)⁻¹ for acyclic B_M (..., s, s): entry [i, j] is the effect of M_i on M_j.

    The Neumann series I + B + B² + … is finite, and unlike an inverse keeps absent paths at 0.
    """
    total, power = b_m + np.eye(b_m.shape[-1]), b_m
    for _ in range(max(b_m.shape[-1] - 1, 1).bit_length() - 1):
        power = power @ power
        total = total + total @ power
    return total


def compute_linear_effects(direct: Array, on_mediators: Array, b_m: Array, gamma: Array) -> Array:
    """Return HTE, HDE, HIE, then each HDM, HTM and HIM, with shape (profiles, 3 + 3s).

    `direct` (profiles,) and `on_mediators` (profiles, s) are the treatment's direct effects on the
    outcome and on the mediators. `gamma` (s,) holds the mediators' coefficients for the outcome.
    """
    total = compute_total_effects(b_m)
    zeta = on_mediators @ total
    hdm, htm = zeta * gamma, zeta * (total @ gamma)
    hie = hdm.sum(axis=1)
    return np.column_stack([direct + hie, direct, hie, hdm, htm, htm - hdm])
