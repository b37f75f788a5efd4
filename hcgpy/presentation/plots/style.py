"""Colors that are distinct under color vision deficiency, each paired with a marker and a dash.

A dash is "solid", or digits that give the lengths of strokes and spaces in line widths.
"""

from typing import Any

import numpy as np

BLACK, GRAY, WHITE = "#222222", "#777777", "#FFFFFF"
# From the palette of Okabe and Ito.
POSITIVE, NEGATIVE = "#0072B2", "#D55E00"
SERIES_STYLES: list[dict[str, Any]] = [
    {"color": color, "dash": dash, "marker": marker, "fill": color if is_filled else WHITE}
    for color, dash, marker, is_filled in [
        (POSITIVE, "solid", "circle", True),
        (NEGATIVE, "42", "square", True),
        ("#009E73", "12", "triangle", True),
        ("#CC79A7", "5212", "diamond", True),
        (BLACK, "82", "circle", False),
        ("#E69F00", "22", "square", False),
        ("#56B4E9", "521212", "triangle", False),
        (GRAY, "14", "diamond", False),
    ]
]
CURVE_WIDTH, MARKER_SIZE = 1.5, 5.0  # of estimates, in points


def tint_color(color: str, strength: float) -> str:
    """Mix `color` with white. It is unchanged at `strength` 1, and white at 0."""
    channels = np.array(list(bytes.fromhex(color[1:])))
    return "#" + bytes(np.rint(255 - strength * (255 - channels)).astype(np.uint8)).hex().upper()
