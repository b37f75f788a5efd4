"""Designs that violate the paper's linear equations. True effects are means of potential outcomes.

W0 to W4, and all errors, are standard normal. W0 is the moderator and the rest are covariates. With
L = 0.3 W0 + 0.3 W1, the linear design is logit P(A = 1) = 0.4 W1, M = 0.6 A + L + e and
Y = 0.3 A + 0.4 M + L + f. Each other design adds one misspecification of strength t. With six
mediators it concerns the first, and five more are M = 0.3 A + L + e, each adding 0.2 M to Y.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

TRUTH_ROW_COUNT = 2_000_000


def compute_baseline_term(w: Any) -> Any:
    """Return L, the baseline columns' contribution to the mediators and the outcome."""
    return 0.3 * w[0] + 0.3 * w[1]


@dataclass(frozen=True)
class NonlinearDesign:
    """Structural equations: functions of the strength t, the baseline w and the other parents."""

    logit: Callable[..., Any] = lambda t, w: 0.4 * w[1]
    mediator: Callable[..., Any] = lambda t, w, a, e: 0.6 * a + compute_baseline_term(w) + e
    outcome: Callable[..., Any] = lambda t, w, a, m: 0.3 * a + 0.4 * m + compute_baseline_term(w)
    error_sd: float = 1.0
    binary: bool = False  # whether `outcome` gives the log odds
    categorical: bool = False  # whether W1 is one of 1, 2 and 3
    paired: bool = False  # whether 60 subjects are observed under both treatments

    def simulate_baseline(self, rng: np.random.Generator, n: int) -> Any:
        w = rng.standard_normal((5, n))
        if self.categorical:
            w[1] = rng.integers(1, 4, n)
        return w

    def compute_mediators(self, t: float, w: Any, a: Any, errors: Any) -> Any:
        other_mediators = [0.3 * a + compute_baseline_term(w) + e for e in errors[1:]]
        return np.array([self.mediator(t, w, a, errors[0]), *other_mediators])

    def compute_predictor(self, t: float, w: Any, a: Any, m: Any) -> Any:
        return self.outcome(t, w, a, m[0]) + 0.2 * m[1:].sum(axis=0)

    def simulate(self, t: float, s: int, n: int, seed: int) -> pd.DataFrame:
        """Simulate a data set of n rows and s mediators, at strength t."""
        rng = np.random.default_rng(seed)
        n = 120 if self.paired else n
        w, errors = self.simulate_baseline(rng, n), rng.standard_normal((s, n))
        a, subject_effect = 1.0 * (rng.random(n) < expit(self.logit(t, w))), np.zeros(n)
        if self.paired:
            w, a = np.repeat(w[:, ::2], 2, axis=1), np.arange(n) % 2 * 1.0
            subject_effect = np.repeat(t * rng.standard_normal(n // 2), 2)
        errors[0] += subject_effect
        m = self.compute_mediators(t, w, a, errors)
        y = self.compute_predictor(t, w, a, m) + subject_effect
        y = (
            1.0 * (rng.random(n) < expit(y))
            if self.binary
            else y + self.error_sd * rng.normal(size=n)
        )
        columns = {f"W{k}": values for k, values in enumerate(w)} | {"A": a, "Y": y}
        columns |= {f"M{k + 1}": values for k, values in enumerate(m)}
        return pd.DataFrame(columns | {"id": np.arange(n) // 2})

    def get_fit_arguments(self, s: int) -> dict[str, Any]:
        """Return the arguments of `fit` for s mediators."""
        return {
            "treatment": "A",
            "outcome": "Y",
            "mediators": [f"M{k + 1}" for k in range(s)],
            "moderators": "W0",
            "covariates": ["W1", "W2", "W3", "W4"],
            "cluster": "id" if self.paired else None,
        }

    def compute_true_effects(self, t: float, s: int) -> dict[str, float]:
        """Return the average effects, and their slopes between W0 = −1 and 1, by Monte Carlo."""
        rng = np.random.default_rng(0)
        w, errors = (
            self.simulate_baseline(rng, TRUTH_ROW_COUNT),
            rng.standard_normal((s, TRUTH_ROW_COUNT)),
        )

        def compute_effects(w: Any) -> dict[str, float]:
            def compute_mean_outcome(a: float, m: Any) -> float:
                predictor = self.compute_predictor(t, w, a, m)
                return float(np.mean(expit(predictor) if self.binary else predictor))

            m0, m1 = (self.compute_mediators(t, w, a, errors) for a in (0.0, 1.0))
            potential_outcomes = {
                "HTE": compute_mean_outcome(1, m1),
                "HDE": compute_mean_outcome(1, m0),
                "HIE": compute_mean_outcome(0, m1),
            }
            for k in range(s):
                potential_outcomes[f"HDM M{k + 1}"] = compute_mean_outcome(
                    0, np.where(np.arange(s)[:, None] == k, m1, m0)
                )
            return {
                name: value - compute_mean_outcome(0, m0)
                for name, value in potential_outcomes.items()
            }

        low, high = (compute_effects([np.full(TRUTH_ROW_COUNT, x), *w[1:]]) for x in (-1.0, 1.0))
        slopes = {
            f"slope of {name}": (high[name] - low[name]) / 2 for name in ("HTE", "HDE", "HIE")
        }
        return compute_effects(w) | slopes


def make_confounded_design(
    transform: Callable[[Any], Any], center: float, covariate_index: int, **fields: Any
) -> NonlinearDesign:
    """Return a design in which `transform(w)` confounds the treatment, mediator and outcome."""
    return NonlinearDesign(
        logit=lambda t, w: 0.8 * t * (transform(w) - center) + 0.3 * w[covariate_index],
        mediator=lambda t, w, a, e: (
            0.6 * a + compute_baseline_term(w) + e + 0.5 * t * (transform(w) - center)
        ),
        outcome=lambda t, w, a, m: (
            0.3 * a + 0.4 * m + compute_baseline_term(w) + 0.4 * t * transform(w)
        ),
        **fields,
    )


DESIGNS = {
    "linear": NonlinearDesign(),
    "treatment-mediator interaction": NonlinearDesign(
        outcome=lambda t, w, a, m: 0.3 * a + 0.4 * m + compute_baseline_term(w) + 0.6 * t * a * m
    ),
    "quadratic confounder": make_confounded_design(lambda w: w[1] ** 2, 1, 2),
    "modifying covariate": NonlinearDesign(
        logit=lambda t, w: -1 + 1.2 * w[1],
        mediator=lambda t, w, a, e: 0.6 * a + compute_baseline_term(w) + e + 0.5 * t * w[1] * a,
        outcome=lambda t, w, a, m: (
            0.3 * a + 0.4 * m + compute_baseline_term(w) + 0.5 * t * w[1] * a
        ),
    ),
    "confounder interaction": make_confounded_design(lambda w: w[1] * w[2], 0, 1),
    "log mediator": NonlinearDesign(
        mediator=lambda t, w, a, e: np.exp(0.5 * a + 0.7 * e + 0.2 * w[1]),
        outcome=lambda t, w, a, m: (
            0.3 * a + t * np.log(m) + 0.5 * (1 - t) * m + compute_baseline_term(w)
        ),
        error_sd=0.7,
    ),
    "second-stage moderation": NonlinearDesign(
        outcome=lambda t, w, a, m: 0.3 * a + 0.4 * m + compute_baseline_term(w) + 0.4 * t * w[0] * m
    ),
    "heteroscedastic mediator": NonlinearDesign(
        mediator=lambda t, w, a, e: 0.5 * a + (1 + t * a) * e,
        outcome=lambda t, w, a, m: -3 + 1.5 * m,
        binary=True,
    ),
    "categorical confounder": make_confounded_design(
        lambda w: 1.0 * (w[1] == 2), 1, 2, categorical=True
    ),
    "within-subject": NonlinearDesign(paired=True),
}
