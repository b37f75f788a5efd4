"""Consistency checks of loaded arrays, since compiled code does not check its indices."""

import numpy as np

from hcgpy.design.design import Design
from hcgpy.numerics.moments import get_packed_size
from hcgpy.structure.learner import SearchTuning


def require_consistency(condition: object) -> None:
    """Raise an error unless the condition holds."""
    if not condition:
        raise ValueError("The saved arrays are inconsistent.")


def check_design(design: Design, tuning: SearchTuning) -> None:
    """Check the shapes and indices of the sample and the tuning against the model specification."""
    sample, spec = design.sample, design.spec
    n = sample.n_stored
    require_consistency(sample.values.shape[1:] == (n, len(spec.variables)))
    require_consistency(sample.weights.shape == sample.units.shape == (n,))
    require_consistency(((sample.units >= 0) & (sample.units < sample.n_units)).all())
    require_consistency(
        sample.pooled_moments is None
        or sample.pooled_moments.shape == (sample.n_units, get_packed_size(spec.n_columns))
    )
    require_consistency(
        sample.stratum_sizes is None or sample.stratum_sizes.sum() == sample.n_units
    )
    require_consistency(np.array_equal(np.sort(tuning.order), np.arange(len(spec.mediators))))
    require_consistency(tuning.design_effects.shape == design.constraints.width.shape)
