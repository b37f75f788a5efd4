"""Simulation designs with thousands of mediators and a known active set.

Ten mediators are active, 50 have only a first-stage path and 5 only a second-stage path. One covariate
confounds the treatment. The errors are simulated, or are the columns of a real expression matrix.
"""

import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

# R code for each real matrix. They are loaded when a study needs them, from the packages named.
EXPRESSION_MATRICES = {
    "tissues": "dslabs::tissue_gene_expression$x",
    "prostate": 'data(singh2002, package = "sda"); singh2002$x',
    "cell lines": "ISLR::NCI60$data",
    "childhood tumours": "rbind(ISLR::Khan$xtrain, ISLR::Khan$xtest)",
}


@dataclass(frozen=True)
class Design:
    """The parameters of a design. The defaults are the base design."""

    errors: str = (
        "independent"  # "blocks", "batch", "heavy", "skewed", or a key of `EXPRESSION_MATRICES`
    )
    active: int = 10
    first_stage_only: int = 50
    second_stage_only: int = 5
    strength: float = 1.0  # multiplies the paths of the active mediators
    outcome: str = "continuous"  # or "binary", or "survival"
    batch_on_treatment: float = 0.0
    sampling: str = ""  # "clusters" or "weights"
    moderated: bool = False  # whether one path of each active mediator averages zero
    collinear: bool = False  # whether each active mediator has three collinear, inactive copies
    rows: int = 400
    mediators: int = 5000


@dataclass(frozen=True)
class Dataset:
    """A simulated data set, with its true effects and active mediators."""

    arguments: dict[str, Any]  # of `screen`
    effects: (
        pd.Series
    )  # each mediator's average HDM, on the scale of the outcome's linear predictor
    active: set[str]


NO_ACTIVE = {"active": 0}
# A real matrix has few rows, so it gets fewer and stronger paths.
FEW_ACTIVE = {"active": 3, "first_stage_only": 20, "second_stage_only": 1, "strength": 3.0}
DESIGNS = {
    "independent": Design(),
    "blocks": Design("blocks"),
    "batch": Design("batch"),
    "heavy tails": Design("heavy"),
    "independent, none active": Design(**NO_ACTIVE),
    "blocks, none active": Design("blocks", **NO_ACTIVE),
    "batch, none active": Design("batch", **NO_ACTIVE),
    "heavy tails, none active": Design("heavy", **NO_ACTIVE),
    "weak paths": Design(strength=0.6, mediators=1000),
    "skewed": Design("skewed", mediators=1000),
    "batch confounds treatment": Design("batch", batch_on_treatment=1.0, mediators=1000),
    "collinear": Design(collinear=True, mediators=1000),
    "moderated": Design(moderated=True, mediators=1000),
    "binary outcome": Design("batch", outcome="binary", strength=1.5, mediators=1000),
    "survival outcome": Design("batch", outcome="survival", mediators=1000),
    "40 clusters": Design(sampling="clusters", strength=1.5, mediators=1000),
    "weights": Design(sampling="weights", mediators=1000),
    **{name: Design(name, **FEW_ACTIVE) for name in EXPRESSION_MATRICES},
    **{
        f"{name}, none active": Design(name, **FEW_ACTIVE | NO_ACTIVE)
        for name in EXPRESSION_MATRICES
    },
}


@cache
def load_expression_matrix(name: str) -> np.ndarray:
    """Load one of the `EXPRESSION_MATRICES`, with standardized columns."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "matrix"
        code = f"x <- {{{EXPRESSION_MATRICES[name]}}}; writeBin(c(nrow(x), scale(x)), commandArgs(TRUE))"
        subprocess.run(["Rscript", "-e", code, path], check=True)
        numbers = np.fromfile(path)
    return numbers[1:].reshape(-1, int(numbers[0])).T


def simulate(design: Design, seed: int) -> Dataset:
    """Simulate one data set of `design`."""
    rng = np.random.default_rng(seed)
    mediators, error, batch = _sample_errors(design, rng)
    n, p = mediators.shape
    covariate, moderator = rng.normal(size=(2, n))
    treatment = 1.0 * (rng.random(n) < expit(0.5 * covariate + design.batch_on_treatment * batch))
    columns, arguments = {}, {}
    if design.sampling == "clusters":
        cluster = np.arange(n) // 10
        treatment = 1.0 * (cluster % 2)
        mediators = 0.9 * mediators + 0.45 * rng.normal(size=(n // 10, p))[cluster]
        error = 0.9 * error + 0.45 * rng.normal(size=n // 10)[cluster]
        columns["site"], arguments["cluster"] = cluster, "site"
    if design.sampling == "weights":
        columns["weight"], arguments["weights"] = rng.lognormal(0, 0.5, n), "weight"

    def sample_signs(count: int) -> np.ndarray:
        return rng.choice([-1.0, 1.0], count)

    counts = [design.active, design.first_stage_only, design.second_stage_only]
    active, first_stage_only, second_stage_only, null = np.split(
        rng.permutation(p), np.cumsum(counts)
    )
    first_stage, second_stage = np.zeros((2, p))
    first_stage[active] = (
        design.strength * sample_signs(len(active)) * rng.uniform(0.4, 0.8, len(active))
    )
    second_stage[active] = (
        design.strength * sample_signs(len(active)) * rng.uniform(0.2, 0.4, len(active))
    )
    inactive_strength = design.strength if design.errors in EXPRESSION_MATRICES else 1.0
    first_stage[first_stage_only] = 0.6 * inactive_strength * sample_signs(len(first_stage_only))
    second_stage[second_stage_only] = 0.3 * inactive_strength * sample_signs(len(second_stage_only))
    first_moderated, second_moderated = np.array_split(
        active if design.moderated else active[:0], 2
    )
    mediators[:, first_moderated] += np.outer(treatment * moderator, first_stage[first_moderated])
    first_stage[first_moderated] = 0.0
    affected = np.flatnonzero(first_stage)
    mediators[:, affected] += np.outer(treatment, first_stage[affected])
    mediators += 0.3 * covariate[:, None]
    if design.collinear:
        copies = null[: 3 * len(active)]
        mediators[:, copies] = 0.9 * mediators[:, active.repeat(3)] + 0.44 * mediators[:, copies]
    predictor = moderator * (mediators[:, second_moderated] @ second_stage[second_moderated])
    second_stage[second_moderated] = 0.0
    predictor += 0.3 * treatment + 0.3 * covariate + mediators @ second_stage + 0.5 * batch

    if design.outcome == "binary":
        columns["Y"] = 1.0 * (rng.random(n) < expit(predictor - predictor.mean()))
    elif design.outcome == "survival":
        time, censoring = (
            rng.exponential(np.exp(predictor.mean() - predictor)),
            rng.exponential(3, n),
        )
        columns["Y"], columns["died"] = np.minimum(time, censoring), 1.0 * (time < censoring)
        arguments["event"] = "died"
    else:
        columns["Y"] = predictor + error
    data = pd.DataFrame({"A": treatment, "W": covariate, "X": moderator} | columns)
    arguments |= {"data": data, "treatment": "A", "outcome": "Y", "mediators": mediators}
    arguments |= {"covariates": "W", "moderators": "X" if design.moderated else ()}
    effects = pd.Series(first_stage * second_stage, [f"M{k + 1}" for k in range(p)])
    return Dataset(arguments, effects, set(effects.index[active]))


def _sample_errors(
    design: Design, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mediators' errors, the outcome's error, and the sum of the latent factors."""
    n, p = design.rows, design.mediators
    if design.errors in EXPRESSION_MATRICES:
        errors = load_expression_matrix(design.errors).copy()
        # The matrix's own leading component confounds the mediators and the outcome.
        leading = np.linalg.eigh(errors @ errors.T)[1][:, -1]
        return errors, rng.normal(size=len(errors)), leading / leading.std()
    if design.errors == "heavy":
        errors = rng.standard_t(3, (n, p + 1)) / np.sqrt(3)
    elif design.errors == "skewed":
        errors = rng.lognormal(size=(n, p + 1)) / np.sqrt(np.e * (np.e - 1))
    else:
        errors = rng.standard_normal((n, p + 1))
    errors, outcome_error, batch = errors[:, 1:], errors[:, 0], np.zeros(n)
    if design.errors == "blocks":
        blocks = errors.reshape(n, -1, 20) * np.append(1, np.full(19, np.sqrt(1 - 0.7**2)))
        errors = lfilter([1], [1, -0.7], blocks).reshape(n, p)
    if design.errors == "batch":
        factors = rng.normal(size=(n, 3))
        errors, batch = errors + factors @ rng.normal(0, 0.6, (3, p)), factors.sum(axis=1)
    return errors, outcome_error, batch
