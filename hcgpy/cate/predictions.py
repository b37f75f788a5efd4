"""The table of each row's predicted CATE."""

import numpy as np
import pandas as pd

from hcgpy.cate.model import EFFECTS
from hcgpy.cate.prediction_data import PredictionData
from hcgpy.design.design import Design
from hcgpy.formatting import format_level
from hcgpy.inference.effects import EffectRequest
from hcgpy.inference.intervals import Interval
from hcgpy.inference.study import Study
from hcgpy.numerics.arrays import Array
from hcgpy.results.effects import get_comparison_labels, tabulate_effects


def repeat_average_effects(study: Study, row_count: int) -> Array:
    """Return the CATE (comparisons, 3, rows) of a fit without moderators: its average effects."""
    request = EffectRequest(study.drop_resamples(), requested=EFFECTS)
    averages = tabulate_effects(request, None, Interval("percentile", 0.95, 0))["estimate"]
    return np.repeat(averages.to_numpy().reshape(-1, len(EFFECTS), 1), row_count, axis=2)


def tabulate_predictions(design: Design, data: PredictionData, effects: Array) -> pd.DataFrame:
    """Give each effect a column, with any arm and outcome level in brackets."""
    labels = get_comparison_labels(design).values()
    columns: dict[str, Array] = {}
    for k, comparison in enumerate(effects):
        suffix = "".join(f"[{format_level(values[k])}]" for values in labels)
        columns |= {name + suffix: v for name, v in zip(EFFECTS, comparison, strict=True)}
    return data.build_table(columns)
