"""The logit and probit links, as distributions of a latent error."""

import numpy as np
from scipy.special import ndtr

from hcgpy.numerics.arrays import Array
from hcgpy.numerics.exponential import exponential, logistic

# The standard deviations of the logistic and the standard normal distribution.
LATENT_SD = {"logit": np.pi / np.sqrt(3), "probit": 1.0}


def compute_cdf(predictor: Array, link: str) -> Array:
    """Return the inverse link of a linear predictor."""
    return ndtr(predictor) if link == "probit" else logistic(predictor)


def compute_density(predictor: Array, link: str) -> Array:
    """Return the derivative of the inverse link."""
    if link == "probit":
        return exponential(-0.5 * predictor**2) / np.sqrt(2 * np.pi)
    tail = compute_cdf(-np.abs(predictor), link)
    return tail * (1 - tail)
