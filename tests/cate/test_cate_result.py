"""The arguments and result types of `calibration`, `subgroups` and `policy`."""

import numpy as np
import pytest
from cate_simulation import (
    simulate_step_study,
)

import hcgpy


def test_cate_methods_return_exported_types():
    _, fitted, _ = simulate_step_study()
    assert isinstance(fitted.calibration(), hcgpy.Calibration)
    assert isinstance(fitted.subgroups(), hcgpy.Subgroups)
    assert isinstance(fitted.policy(), hcgpy.Policy)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("calibration", {"quantiles": 1}),
        ("calibration", {"level": 95}),
        ("policy", {"cost": "high"}),
        ("policy", {"cost": np.nan}),
        ("policy", {"cost": {2: 1.0}}),
        ("policy", {"better": "more"}),
        ("subgroups", {"max_groups": 100}),
        ("subgroups", {"min_share": 10}),
    ],
)
def test_cate_methods_name_invalid_argument(name, arguments):
    with pytest.raises(hcgpy.InputError) as error:
        getattr(simulate_step_study()[1], name)(**arguments)
    assert [error.value.argument] == list(arguments)
