"""Coverage designs for each family, for strata and for imputation: 500 rows, and a known order."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from coverage_designs import BASE_MODEL, Design, StructuralModel
from scipy import stats
from scipy.special import expit, ndtr, softmax

ROW_COUNT, HORIZON = 500, 0.7
OPTIONS = {"order": ["M1", "M2"], "n_boot": 199}


# Each sampler maps a linear predictor and a standard normal error to a response.
def sample_count(predictor: Any, e: Any) -> Any:
    """Negative binomial, with variance μ + μ²/2."""
    return stats.nbinom.ppf(ndtr(e), 2, 2 / (2 + np.exp(predictor)))


def sample_ordinal(predictor: Any, e: Any) -> Any:
    return np.digitize(predictor + stats.logistic.ppf(ndtr(e)), [0.0, 1.3])


def sample_nominal(predictor: Any, e: Any) -> Any:
    predictor = predictor + 0 * e
    probabilities = softmax([0 * predictor, predictor, predictor / 2], axis=0)
    return (ndtr(e) > np.cumsum(probabilities, axis=0)[:-1]).sum(axis=0)


def sample_survival_time(predictor: Any, e: Any) -> Any:
    return (-np.log(ndtr(e)) / np.exp(predictor)) ** 0.7


def make_simulator(
    model: StructuralModel, transform: Callable[..., pd.DataFrame] = lambda data, _: data
) -> Any:
    return lambda seed: transform(model.simulate(seed, ROW_COUNT), np.random.default_rng([seed, 1]))


def make_mediator_design(sample_response: Callable[..., Any], family: str) -> Design:
    """Return a design for M1's family. Y is binary, so effects depend on M1's whole distribution."""
    model = StructuralModel(
        m1=lambda x, a, e: sample_response(BASE_MODEL.m1(x, a, 0), e),
        y=lambda x, a, m1, m2, e: ndtr(e) < expit(BASE_MODEL.y(x, a, m1, m2, -1)),
    )
    design = model.make_design(make_simulator(model), families={"M1": family}, **OPTIONS)
    return replace(design, truth=lambda: model.compute_true_effects(n=400_000))


def make_outcome_design(
    sample_response: Callable[..., Any],
    measures: dict[Any, Callable[..., Any]],
    transform: Any = None,
    **options: Any,
) -> Design:
    """Return a design for Y's family, with effects on the mean of each of `measures`, by level."""
    model = StructuralModel(
        y=lambda x, a, m1, m2, e: sample_response(BASE_MODEL.y(x, a, m1, m2, 0) / 2, e)
    )

    def compute_true_effects() -> pd.DataFrame:
        models = {
            level: replace(model, y=lambda *parents, f=f: f(model.y(*parents)))
            for level, f in measures.items()
        }
        return pd.concat(
            level_model.compute_true_effects(n=400_000).assign(treated=level)
            for level, level_model in models.items()
        )

    simulate = make_simulator(model) if transform is None else make_simulator(model, transform)
    return replace(model.make_design(simulate, **options, **OPTIONS), truth=compute_true_effects)


def apply_censoring(data: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    censoring_time = rng.exponential(2, len(data))
    return data.assign(Y=np.minimum(data["Y"], censoring_time), event=data["Y"] <= censoring_time)


def simulate_stratified(seed: int, stratum_count: int = 15, size: int = 17) -> pd.DataFrame:
    """Simulate two clusters per stratum, with weights. X varies by stratum, the effect by cluster."""
    rng, cluster = np.random.default_rng(seed), np.repeat(np.arange(2 * stratum_count), size)
    stratum_means = 0.7 * np.linspace(-1.5, 1.5, stratum_count)
    x = stratum_means[cluster // 2] + 0.7 * rng.standard_normal(len(cluster))
    a = 1.0 * rng.integers(2, size=len(x))
    errors = (
        rng.standard_normal((3, len(x)))
        + 0.4 * a * rng.standard_normal((3, 2 * stratum_count))[:, cluster]
    )
    design = {"stratum": cluster // 2, "psu": cluster % 2, "weight": rng.uniform(1, 3, len(x))}
    return BASE_MODEL.build_frame(x, a, errors).assign(**design)


def mask_at_random(data: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Make X, A, M1 or M2 missing in about 30% of rows, with a probability that increases in Y."""
    probability = 0.18 * expit(1.5 * (data["Y"] - 0.5))
    return data.assign(
        **{
            name: data[name].mask(rng.random(len(data)) < probability)
            for name in ("X", "A", "M1", "M2")
        }
    )


LEVEL_INDICATORS = {k: lambda y, k=k: y == k for k in range(3)}
FAMILY_DESIGNS = {
    "count-outcome": make_outcome_design(sample_count, {"": lambda y: y}, families={"Y": "count"}),
    "ordinal-outcome": make_outcome_design(
        sample_ordinal, LEVEL_INDICATORS, families={"Y": "ordinal"}
    ),
    "nominal-outcome": make_outcome_design(
        sample_nominal, LEVEL_INDICATORS, families={"Y": "nominal"}
    ),
    "survival-outcome": make_outcome_design(
        sample_survival_time,
        {"": lambda y: y <= HORIZON},
        apply_censoring,
        event="event",
        horizon=HORIZON,
    ),
    "count-mediator": make_mediator_design(sample_count, "count"),
    "ordinal-mediator": make_mediator_design(sample_ordinal, "ordinal"),
    "nominal-mediator": make_mediator_design(sample_nominal, "nominal"),
    "strata": BASE_MODEL.make_design(
        simulate_stratified, strata="stratum", cluster="psu", weights="weight", **OPTIONS
    ),
    "imputation": BASE_MODEL.make_design(
        make_simulator(BASE_MODEL, mask_at_random), missing="impute", **OPTIONS
    ),
}
