"""`Fit.calibration` and its figure, against simulated effects."""

import numpy as np
from cate_simulation import (
    assert_within_std_errors,
    simulate_family_study,
    simulate_step_study,
    simulate_study,
)


def test_calibration_recovers_quantile_effects():
    _, fitted, _ = simulate_step_study()
    result = fitted.calibration(quantiles=4)
    assert result.table.n.tolist() == [750] * 4 and result.table.predicted.is_monotonic_increasing
    assert_within_std_errors(result.table, [0.4, 0.4, 1.45, 1.45])
    assert_within_std_errors(result.test, 1.0)
    assert result.test.p_value[0] < 1e-6 and "ranking is better than random" in repr(result)


def test_calibration_uses_random_groups_for_constant_cate():
    _, fitted = simulate_study(
        2000, 21, b=lambda x: 0.5, a=lambda r: 1 * (r.coin < 0.5), moderators="site"
    )
    result = fitted.calibration()
    assert fitted.predict().HTE.nunique() == 1 and "random groups" in repr(result)
    assert result.test.p_value[0] == 1
    # The errors of y have the variance 1 + 0.7², and a quintile has 200 rows in each arm.
    np.testing.assert_allclose(result.table.std_error, np.sqrt(1.49 * 2 / 200), rtol=0.12)


def test_calibration_and_subgroups_control_false_positives():
    false_positives = 0
    for seed in range(20):
        _, fitted = simulate_study(400, seed, b=lambda x: 0.8, form="linear")
        false_positives += (
            fitted.calibration().test.p_value[0] < 0.05 or len(fitted.subgroups().table) > 0
        )
    assert false_positives <= 3


def test_calibration_tests_each_level_of_ordinal_outcome():
    _, fitted = simulate_family_study("ordinal")
    test = fitted.calibration().test
    assert test.level.tolist() == [0, 1, 2] and (test.p_adjusted >= test.p_value).all()
    assert [ax.get_title() for ax in fitted.plot_calibration()] == ["y = 0", "y = 1", "y = 2"]


def test_plot_calibration_matches_table():
    _, fitted, _ = simulate_step_study()
    table, ax = fitted.calibration().table, fitted.plot_calibration()
    layers = {artist.get_label(): artist for artist in ax.get_children()}
    np.testing.assert_allclose(layers["_predicted"].get_ydata(), table.predicted)
    np.testing.assert_allclose(layers["_estimates"].get_ydata(), table.estimate)
    bars = np.array(layers["_intervals"].get_segments())[:, :, 1]
    np.testing.assert_allclose(bars, table[["conf_low", "conf_high"]])
    assert "is better than random" in " ".join(ax.figure.get_supxlabel().split())
