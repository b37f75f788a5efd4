"""The rows of a screen, and the model matrix of every column but the mediators."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hcgpy import limits
from hcgpy.arguments.options import Options
from hcgpy.data.columns import require_model_columns
from hcgpy.design.design import Design
from hcgpy.design.frames import read_frames
from hcgpy.design.rank import check_rank
from hcgpy.errors import InputError
from hcgpy.messages import format_arg
from hcgpy.model.variables import TreatmentContrast, Variable
from hcgpy.numerics.arrays import Array
from hcgpy.regression.likelihood import Likelihood

# With fewer residual degrees of freedom, the score tests have almost no power.
_MIN_RESIDUAL_DF = 10


@dataclass(frozen=True, eq=False)
class ScreenDesign:
    """The columns are coded as in `fit` and standardized. Interactions are of centered columns."""

    row_indices: Array  # (n,): of the rows used, in the input
    baseline: Array  # (n, k): the hidden factors, moderators and covariates, then the intercept
    moderators: Array  # (n, m)
    treatment: Array  # (n, q): its main effects, then their interactions with the moderators
    treatment_sd: Array  # of the main effects' columns
    treatment_variable: Variable
    outcome: Array  # (n,)
    outcome_sd: float  # 1 with a non-identity link
    outcome_variable: Variable
    likelihood: Likelihood | None  # None with the identity link
    limiting_size: int  # the outcome's limiting sample size
    weights: Array
    clusters: Array | None
    n_factors: int = 0

    @property
    def n_rows(self) -> int:
        """The number of rows used."""
        return len(self.row_indices)

    @property
    def n_units(self) -> int:
        """The number of independent rows or clusters."""
        return self.n_rows if self.clusters is None else int(self.clusters.max()) + 1

    @property
    def residual_df(self) -> int:
        """The degrees of freedom that the baseline and the treatment leave."""
        return self.n_rows - self.baseline.shape[1] - self.treatment.shape[1]

    def add_factors(self, factors: Array) -> ScreenDesign:
        """Return the design with hidden factors (n, factors) among its covariates."""
        baseline = np.hstack([factors, self.baseline])
        return replace(self, baseline=baseline, n_factors=factors.shape[1])


def build_screen_design(data: pd.DataFrame, options: Options, control: Any) -> ScreenDesign:
    """Validate and code the columns of `options`, which has no mediators."""
    require_model_columns(data.columns, options)
    limits.check_size(
        len(data), limits.MAX_SCREENED_ROWS, "rows", "Screen a random sample of them."
    )
    spec, sample = read_frames(
        [data[options.list_columns()]], options, TreatmentContrast(control, [])
    )
    assert sample.dropped is not None
    design = Design(options, spec, sample, 0.0, [1.0])
    check_rank(design)
    if sample.n_obs < spec.n_columns + _MIN_RESIDUAL_DF:
        raise InputError(
            f"{sample.n_obs} complete rows are too few to screen with these columns.",
            f"At least {spec.n_columns + _MIN_RESIDUAL_DF} are required.",
            argument="data",
        )
    columns = design.data.standardized
    roles, outcome = np.append(spec.roles, "intercept"), spec.outcome
    treatment = columns[:, np.isin(roles, ("treatment", "product"))]
    limits.check_size(
        treatment.shape[1],
        limits.MAX_SCREENED_TERMS,
        "columns of the treatment and its interactions",
        f"List some {format_arg('moderators')} as {format_arg('covariates')}.",
    )
    response = design.data.get_response(spec.equations[0])
    if (limiting_size := outcome.family.compute_limiting_size(response)) is None:
        raise InputError(
            f"A screen cannot take the {outcome.family.adjective} outcome {outcome.name!r}.",
            f"Declare it continuous ('amount') in {format_arg('families')}, or make it binary.",
            argument="outcome",
            column=outcome.name,
        )
    return ScreenDesign(
        row_indices=np.delete(np.arange(len(data)), sample.dropped.positions),
        baseline=columns[:, np.isin(roles, ("moderator", "covariate", "intercept"))],
        moderators=columns[:, roles == "moderator"],
        treatment=treatment,
        treatment_sd=spec.scale[spec.roles == "treatment"],
        treatment_variable=spec.treatment,
        outcome=columns[:, spec.n_columns - 1],
        outcome_sd=float(spec.scale[-1]) if outcome.family.is_linear else 1.0,
        outcome_variable=outcome,
        likelihood=None if outcome.family.is_linear else outcome.family.build_likelihood(response),
        limiting_size=limiting_size,
        weights=sample.weights,
        clusters=None if sample.clusters is None else pd.factorize(sample.clusters)[0],
    )
