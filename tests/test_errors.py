"""The attribution of warnings to the caller's line."""

import numpy as np
import pytest
from example_data import read_sample

import hcgpy
from hcgpy import HcgWarning


def test_warn_points_to_the_caller():
    data = read_sample("clean")
    data.loc[0, "Y"] = np.nan
    with pytest.warns(HcgWarning, match="Dropped") as records:
        hcgpy.fit(data, "A", "Y", "M", n_boot=0)
    assert {record.filename for record in records} == {__file__}


def test_warn_skips_the_frames_of_decorators():
    """The functional form is learned within `limit_blas_threads`, a `contextlib` decorator."""
    with pytest.warns(HcgWarning) as records:
        hcgpy.fit(read_sample("three_arms"), "A", "Y", "M", n_boot=0)
    assert {record.filename for record in records} == {__file__}
