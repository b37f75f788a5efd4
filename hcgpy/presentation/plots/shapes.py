"""The polygons of diagrams, each an array (vertices, 2)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hcgpy.numerics.arrays import Array

_CORNERS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])


def make_rectangle(center: ArrayLike, size: ArrayLike, radius: float = 0.0) -> Array:
    """A rectangle with rounded corners. A `radius` of half its size makes a circle."""
    inner = np.add(center, _CORNERS * (np.divide(size, 2) - radius))
    angles = np.pi / 2 * (np.arange(4)[:, None] + np.linspace(0, 1, 6 if radius else 1))
    arcs = radius * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    return (inner[:, None] + arcs).reshape(-1, 2)


def make_arrowhead(tip: Array, direction: Array, length: float, width: float) -> Array:
    """A triangle that points along the unit vector `direction`."""
    base, side = tip - length * direction, direction[::-1] * [1, -1] * width / 2
    return np.array([tip, base + side, base - side])


def tabulate_vertices(shapes: Sequence[Array], styles: pd.DataFrame) -> pd.DataFrame:
    """A row for each vertex: its shape's `group` and row of `styles`, and its `x` and `y`."""
    group = np.repeat(np.arange(len(shapes)), [len(shape) for shape in shapes])
    x, y = np.concatenate([np.empty((0, 2)), *shapes]).T
    return styles.iloc[group].assign(group=group, x=x, y=y)
