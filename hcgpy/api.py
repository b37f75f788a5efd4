"""The function `fit`."""

from collections.abc import Mapping, Sequence
from typing import Any

from hcgpy.arguments.validation import check_boolean, check_jobs, check_options
from hcgpy.design.build import build_design, check_rank
from hcgpy.design.design import Design
from hcgpy.estimators import select_estimator
from hcgpy.fitted import Fit
from hcgpy.functional_form.learn import learn_form
from hcgpy.imputation.chain import impute_missing_values
from hcgpy.inference.effects import cache_average_effects
from hcgpy.inference.study import run_study

type Names = str | Sequence[str]


def fit(
    data: Any,
    treatment: str,
    outcome: str,
    mediators: Names,
    moderators: Names = (),
    covariates: Names = (),
    *,
    control: Any = None,
    treated: Any = None,
    order: Sequence[Names] | None = None,
    required: Sequence[tuple[str, str]] | None = None,
    forbidden: Sequence[tuple[str, str]] | None = None,
    noise: str | None = None,
    solver: str = "search",
    debias: str = "full",
    center: bool = True,
    splines: Mapping[str, int] | None = None,
    interactions: Names = (),
    link: str | None = None,
    weights: str | None = None,
    cluster: str | None = None,
    missing: str = "drop",
    n_boot: int = 1000,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
    form: str = "learn",
    families: Mapping[str, str] | None = None,
    offset: str | None = None,
    event: str | None = None,
    horizon: float | None = None,
    strata: str | None = None,
    na: Mapping[str, Any] | None = None,
    literal: Names = (),
    labels: Mapping[str, str] | None = None,
) -> Fit:
    """Learn the causal graph among a treatment, mediators and an outcome, and estimate its effects.

    Parameters
    ----------
    data
        A pandas, polars or Dask data frame. Text, logical and categorical columns are factors.
        A list of completed data frames is taken as multiple imputations, and pooled.
    treatment, outcome
        Column names. Each is a number or a factor.
    mediators
        The columns through which the treatment may act, in any order. For hundreds or thousands,
        see :func:`screen`.
    moderators
        Columns, measured before the treatment, that may change its effects.
    covariates
        Columns, measured before the treatment, that are only adjusted for.
    control, treated
        The treatment contrast is `treated` versus `control`. For a factor or binary treatment they
        default to the level named control or placebo, or else the first, and each other level;
        otherwise to the mean and one unit more. `treated` may list several arms or doses.
    form
        ``"learn"`` adds to the paper's equations the splines and interactions that tests select;
        :meth:`Fit.form` lists them. ``"linear"`` adds only the `splines` and `interactions` named.
    order
        Mediators in their known causal order. A nested list is a tier, whose inner order is
        learned, as is the position of an omitted mediator.
    required, forbidden
        ``(source, target)`` pairs that must, or must not, be edges. Forbidding a variable also
        forbids its interactions.
    noise
        What orients the mediators. ``"any"``, the default, assumes nothing about the errors and
        does not depend on units. ``"equal"`` assumes one error variance. ``"nongaussian"`` uses
        the shape of errors that are not normal.
    solver
        ``"search"`` searches the orders, exactly for up to 8 mediators, and for up to 10 in a
        model of at most 32 columns. ``"continuous"`` is the paper's augmented Lagrangian, which
        implies ``noise="equal"``.
    debias
        ``"full"`` regresses each node on all that may precede it. ``"refit"`` uses the selected
        parents only, and ``"lasso"`` a lasso on them; their intervals can be too narrow.
    center
        Whether an edge's weight is read at the sample means, or at zero, of what it interacts with.
    splines
        Degrees of freedom of a natural cubic spline, by column. A mediator's spline enters the
        outcome's equation only.
    interactions
        Interactions in the outcome's equation: ``"treatment:mediator"``, ``"moderator:mediator"``.
        Moderator × treatment is always included.
    link
        For a binary outcome or mediator: ``"logit"``, the default, ``"probit"`` or
        ``"identity"``. The probability modeled is that of the second level or the larger number.
    families
        ``"amount"`` (continuous), ``"count"``, ``"ordinal"`` or ``"nominal"``, by name of mediator
        or outcome. By default a numeric column is continuous, an ordered factor ordinal, and any
        other factor nominal. ``"amount"`` also makes a rating scale numeric in any other role.
    offset
        A column of log exposure. It makes the outcome a count, with effects on its rate.
    event, horizon
        `event` is a column with 1 for the event and 0 for censoring. It makes the outcome a
        survival time, with effects on the risk by `horizon`: by default the median time.
    weights
        A column of sampling weights.
    cluster
        A column of cluster labels. Clusters are resampled whole.
    strata
        A column of sampling strata. Rows, or clusters nested in them, are resampled within each.
    missing
        ``"drop"`` incomplete rows with a warning, ``"raise"`` an error, ``"impute"`` the missing
        values of any column 20 times, or ``"ml"``: keep rows that lack mediators or the outcome, by
        maximum likelihood, in the linear model.
    na
        Missing-value codes, numeric or text, by column, as in ``{"age": [-99, 999]}``. An outlier
        that looks like such a code is an error unless `na` or `literal` declares it.
    literal
        Columns in which values such as 999 or the label "NA" are valid.
    labels
        Display labels, by column. By default a column has the label that its file gave it.
    n_boot
        The number of bootstrap resamples, each of which relearns the graph. 0 gives no intervals.
    seed
        From 0 to 2³¹ − 1. The seed used is kept as :attr:`Fit.seed`.
    n_jobs
        The number of threads; by default one for each core. It does not change the draws.
    progress
        Whether to show a progress bar once a run has taken two seconds.

    Examples
    --------
    >>> import hcgpy
    >>> truth = hcgpy.scenario("S3")
    >>> result = hcgpy.fit(truth.simulate(1000, seed=1), **truth.roles, center=False, seed=1)
    >>> float(hcgpy.compare_graphs(truth, result.graph())["shd"])
    0.0
    """
    arguments = {
        "data": data,
        "treatment": treatment,
        "outcome": outcome,
        "mediators": mediators,
        "moderators": moderators,
        "covariates": covariates,
        "control": control,
        "treated": treated,
        "order": order,
        "required": required,
        "forbidden": forbidden,
        "noise": noise,
        "solver": solver,
        "debias": debias,
        "center": center,
        "splines": splines,
        "interactions": interactions,
        "link": link,
        "weights": weights,
        "cluster": cluster,
        "missing": missing,
        "n_boot": n_boot,
        "seed": seed,
        "n_jobs": n_jobs,
        "progress": progress,
        "form": form,
        "families": families,
        "offset": offset,
        "event": event,
        "horizon": horizon,
        "strata": strata,
        "na": na,
        "literal": literal,
        "labels": labels,
    }
    return Fit(cache_average_effects(run_study(*prepare_fit(arguments))))


def prepare_fit(arguments: Mapping[str, Any]) -> tuple[Design, int | None, bool]:
    """Validate all the arguments of `fit`, and return the design, `n_jobs` and `progress`."""
    options = check_options(arguments)
    n_jobs = check_jobs(arguments["n_jobs"])
    progress = check_boolean("progress", arguments["progress"])
    design, rebuild = build_design(
        arguments["data"], options, arguments["control"], arguments["treated"]
    )
    select_estimator(design).check_size(design)
    check_rank(design)
    if options.form == "learn":
        design = learn_form(design, rebuild)
    return impute_missing_values(design, progress), n_jobs, progress
