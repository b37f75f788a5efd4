"""Small studies whose active mediators are known."""

import numpy as np
import pandas as pd
import pytest


def simulate_study(seed=1, n_rows=300, n_genes=200, batch=0.0, batch_on_treatment=0.0):
    """Data with A, Y, W, X and `hidden`, and genes of which g0, g1 and g2 are active.

    g3 to g12 have only a first path, and g13 only a second.
    """
    rng = np.random.default_rng(seed)
    covariate, moderator, hidden, error = rng.normal(size=(4, n_rows))
    treatment = 1 * (rng.logistic(size=n_rows) < 0.5 * covariate + batch_on_treatment * hidden)
    genes = rng.normal(size=(n_rows, n_genes)) + 0.3 * covariate[:, None]
    genes += batch * np.outer(hidden, rng.normal(size=n_genes))
    genes[:, :13] += 0.9 * treatment[:, None]
    outcome = (
        genes[:, [0, 1, 2, 13]] @ [0.5, -0.5, 0.5, 0.5] + 0.3 * covariate + batch * hidden + error
    )
    data = pd.DataFrame(
        {"A": treatment, "Y": outcome, "W": covariate, "X": moderator, "hidden": hidden}
    )
    return data, pd.DataFrame(genes).add_prefix("g")


@pytest.fixture(scope="session")
def make_study():
    return simulate_study


@pytest.fixture
def study():
    return simulate_study()


@pytest.fixture(scope="session")
def get_discoveries():
    return lambda screen: set(screen.table().query("selected")["mediator"])
