"""Calibration of the predicted CATE against held-out doubly robust scores.

The table holds the sorted group average treatment effects (GATES), and the test is that of the
slope of the best linear predictor.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hcgpy.cate.held_out import estimate_noise_fraction, regress_scores
from hcgpy.cate.model import CateModel
from hcgpy.cate.result import PrintableResult, describe_outcome_mean, format_estimates
from hcgpy.design.design import Design
from hcgpy.errors import InputError, check_integer
from hcgpy.formatting import Section, Summary, format_level, format_number, format_p_value
from hcgpy.messages import format_arg
from hcgpy.numerics.arrays import Array
from hcgpy.results.effects import get_comparison_labels
from hcgpy.sampling.folds import generate_random_keys

# More or smaller groups would have intervals too wide to be informative.
_MAX_QUANTILES = 20
_MIN_ROWS_PER_QUANTILE = 10


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(PrintableResult):
    """The calibration of the predicted CATE, as :meth:`Fit.calibration` returns it.

    Attributes
    ----------
    table
        The sorted group average treatment effects (GATES). There is a row for each ``quantile`` of
        the predicted HTE, from the lowest: its ``n`` rows, their mean ``predicted`` effect, and the
        held-out ``estimate`` with its ``std_error``, ``conf_low`` and ``conf_high``. ``treated`` and
        ``level`` come first where :meth:`Fit.effects` has them.
    test
        The calibration slope of the held-out effect on the predicted one, as an ``estimate`` with its
        interval. It is 1 if heterogeneity is predicted at its true size, and missing if none is
        predicted. ``p_value`` is one-sided, for a slope above 0: a ranking better than random. With
        several arms or levels, ``p_adjusted`` is Bonferroni-adjusted for their number.
    """

    table: pd.DataFrame
    test: pd.DataFrame


def check_quantile_count(design: Design, quantiles: int) -> int:
    """Validate the argument `quantiles`, and return it."""
    quantiles = check_integer("quantiles", quantiles, 2, _MAX_QUANTILES)
    if design.sample.n_stored < _MIN_ROWS_PER_QUANTILE * quantiles:
        raise InputError(
            f"{design.sample.n_stored} rows are too few for {quantiles} quantiles of at least "
            f"{_MIN_ROWS_PER_QUANTILE} rows each.",
            f"Lower {format_arg('quantiles')}.",
            argument="quantiles",
        )
    return quantiles


def assess_calibration(model: CateModel, quantile_count: int, level: float) -> Calibration:
    """Compare the out-of-fold predictions of HTE with the held-out scores."""
    sample, design, weights = model.sample, model.study.design, model.sample.weights
    labels = get_comparison_labels(design)
    groups, tests = [], []
    for k, (scores, by_fold) in enumerate(zip(model.scores, model.hte_by_fold, strict=True)):
        label = {name: values[k] for name, values in labels.items()}
        predicted, deviations = model.select_out_of_fold(by_fold), by_fold - model.averages[k, 0]
        ranking = model.select_out_of_fold(deviations)
        noise = estimate_noise_fraction(deviations, weights)
        quantiles = _assign_quantiles(ranking, weights, quantile_count, design.options.seed)
        for quantile in range(quantile_count):
            indicator = 1.0 * (quantiles == quantile)
            mean_prediction = regress_scores(sample, predicted, indicator).value
            # The ranking explains less than half of the variance of a quantile's indicator.
            effect = regress_scores(sample, scores, indicator, 1 + noise / 2)
            group = {"quantile": quantile + 1, "n": int(indicator.sum())}
            groups.append(label | group | {"predicted": mean_prediction} | effect.to_record(level))
        scores, ranking = (each - np.average(each, weights=weights) for each in (scores, ranking))
        slope = regress_scores(sample, scores, ranking, 1 + noise)
        tests.append(label | slope.to_record(level) | {"p_value": slope.one_sided_p_value})
    table, test = pd.DataFrame(groups), pd.DataFrame(tests)
    if len(test) > 1:
        test["p_adjusted"] = np.minimum(len(test) * test["p_value"], 1.0)
    cells = format_estimates(
        table.assign(predicted=table["predicted"].map(format_number)),
        [*labels, "quantile", "n", "predicted"],
        level,
    )
    line = (
        f"Held-out effects on {describe_outcome_mean(design)}, by quantile of the predicted CATE."
    )
    section = Section("Calibration", [line], cells, describe_slope_tests(design, test, level))
    return Calibration(Summary([section]), table, test)


def describe_slope_tests(design: Design, test: pd.DataFrame, level: float) -> list[str]:
    """Return a sentence on each row of `Calibration.test`."""
    options = design.options
    names = {
        "treated": options.get_label(options.treatment),
        "level": options.get_label(options.outcome),
    }
    sentences = []
    for row in test.to_dict("records"):
        labels = [f"{name} = {format_level(row[key])}" for key, name in names.items() if key in row]
        subject = f"For {' and '.join(labels)}, the" if labels else "The"
        p_value = row.get("p_adjusted", row["p_value"])
        if pd.isna(row["estimate"]):
            sentences.append(
                f"{subject} predicted CATE is constant, so the quantiles are random groups."
            )
        else:
            verb = "is" if p_value < 1 - level else "is not shown to be"
            sentences.append(
                f"{subject} ranking {verb} better than random (slope {row['estimate']:.2f}, "
                f"{'adjusted ' if 'p_adjusted' in row else ''}p = {format_p_value(p_value)})."
            )
    return sentences


def _assign_quantiles(ranking: Array, weights: Array, count: int, seed: int) -> Array:
    """Return each row's group (n,) among `count` of equal weight. Ties are broken at random."""
    # The folds use `seed` and `seed + 1`.
    order = np.lexsort((generate_random_keys(len(ranking), seed + 2), ranking))
    midranks = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    quantiles = np.empty(len(ranking), int)
    quantiles[order] = np.minimum(midranks * count, count - 1)
    return quantiles
