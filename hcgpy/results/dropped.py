"""The table of the rows that a fit did not use."""

import numpy as np
import pandas as pd

from hcgpy.errors import InputError, warn
from hcgpy.sampling.sample import Sample


def tabulate_dropped_rows(sample: Sample) -> pd.DataFrame:
    """Tabulate the position, index label and reason of each dropped row."""
    dropped, count = sample.dropped, sample.n_given - sample.n_obs
    if dropped is None:
        raise InputError("This fit was saved without a list of the rows dropped.", "Fit it again.")
    if len(dropped.positions) < count:
        warn(f"Only the first {len(dropped.positions):,} of {count:,} dropped rows are listed.")
    patterns, pattern_index = np.unique(dropped.missing_bits, axis=0, return_inverse=True)
    missing_masks = np.unpackbits(patterns, axis=1, count=len(dropped.columns)).astype(bool)
    names = np.array(dropped.columns, object)
    reasons = [
        f"no value of {', '.join(names[is_missing])}" if is_missing.any() else "a weight of zero"
        for is_missing in missing_masks
    ]
    return pd.DataFrame(
        {
            "position": dropped.positions,
            "label": dropped.labels,
            "reason": np.array(reasons, object)[pattern_index.ravel()],
        }
    )
