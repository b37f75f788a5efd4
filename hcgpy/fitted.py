"""`Fit`, the public interface to a study. Each method delegates to a lower layer."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from hcgpy.cate.calibration import Calibration, assess_calibration, check_quantile_count
from hcgpy.cate.model import CateModel, fit_cate_model
from hcgpy.cate.policy import Policy, evaluate_policy, read_objective
from hcgpy.cate.prediction_data import PredictionData, read_prediction_data
from hcgpy.cate.predictions import repeat_average_effects, tabulate_predictions
from hcgpy.cate.result import check_cate_request
from hcgpy.cate.subgroups import Subgroups, find_subgroups
from hcgpy.diagnostics import table as diagnostics
from hcgpy.errors import check_choice
from hcgpy.graph.graph import Graph
from hcgpy.graph.table import ProfileInput
from hcgpy.inference.intervals import Interval
from hcgpy.inference.study import Study
from hcgpy.messages import get_formatter
from hcgpy.presentation.plots.calibration import build_calibration_figure
from hcgpy.presentation.plots.effects import build_effects_figure
from hcgpy.presentation.plots.figure_spec import FigureSpec
from hcgpy.presentation.plots.graph import build_graph_figure
from hcgpy.presentation.plots.matrix import build_matrix_figure
from hcgpy.presentation.plots.mediators import build_mediators_figure
from hcgpy.presentation.plots.selection import NameSelection
from hcgpy.presentation.plots.sensitivity import build_sensitivity_figure
from hcgpy.presentation.summary.summary import FitSummary, summarize_study
from hcgpy.results import (
    decomposition,
    dropped,
    edges,
    effects,
    form,
    learned,
    mediation,
    moderation,
)
from hcgpy.results.effects import OptionalNames, read_effect_request
from hcgpy.results.overview import Overview
from hcgpy.serialization import files, state
from hcgpy.structure.continuous import H1_TOLERANCE


class Fit:
    """A fitted heterogeneous causal graph, as :func:`fit` and :func:`load` return it.

    Each ``plot_`` method draws on a new matplotlib figure of a suitable size, or on `ax`, which holds
    one axes for each panel. It returns the :class:`matplotlib.axes.Axes`, or a flat array of them if
    there are several panels.
    """

    _study: Study

    def __init__(self, study: Study) -> None:
        vars(self)["_study"] = study

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("A fit cannot be changed. Fit again with other arguments.")

    def __getstate__(self) -> state.State:
        return state.to_state(self._study)

    def __setstate__(self, saved: state.State) -> None:
        vars(self)["_study"] = state.from_state(saved)

    def __repr__(self) -> str:
        return repr(self.summary())

    @cached_property
    def _summary_cache(self) -> dict[tuple[type, Interval], FitSummary]:
        return {}

    def _build_interval(self, level: float, method: str) -> Interval:
        return Interval(method, level, len(self._study.bootstrap))

    @property
    def n_obs(self) -> int:
        """The number of rows used."""
        return self._study.design.sample.n_obs

    @property
    def n_boot(self) -> int:
        """The number of bootstrap resamples."""
        return self._study.design.options.n_boot

    @property
    def seed(self) -> int:
        """The seed that was used. Passing it to :func:`fit` reproduces the resamples."""
        return self._study.design.options.seed

    @property
    def converged(self) -> bool:
        """Whether the structure search and every equation converged on the data."""
        fits = self._study.point.fits
        return bool((fits.h1 <= H1_TOLERANCE).all() and fits.coefficients.converged.all())

    def summary(self, level: float = 0.95) -> FitSummary:
        """The printed summary, in at most 60 lines: failed diagnostics, the effects and the model.

        Its ``tables`` are data frames of the numbers, untruncated: ``"effects"``, ``"proportion"``,
        ``"mediators"``, ``"joint_tests"``, ``"slopes"`` and ``"problems"``.
        """
        interval = self._build_interval(level, "percentile")
        key = type(get_formatter()), interval
        if key not in self._summary_cache:
            self._summary_cache[key] = summarize_study(Overview(self._study, interval))
        return self._summary_cache[key]

    def effects(
        self,
        at: ProfileInput = None,
        level: float = 0.95,
        interval: str = "percentile",
        *,
        by: OptionalNames = None,
        others: str = "given",
        scale: str = "difference",
        effect: OptionalNames = None,
        groups: Mapping[str, OptionalNames] | None = None,
        adjust: str | None = None,
    ) -> pd.DataFrame:
        """The six estimands: HTE, HDE and HIE, and each mediator's HDM, HIM and HTM.

        They are contrasts of mean potential outcomes. By default they are average effects in the
        sample; with `at` or `by` they are conditional average treatment effects (CATE).

        Parameters
        ----------
        at
            The profiles to condition on: values by moderator name, which give their grid, or the rows
            of a data frame. If that has every moderator, its other columns are ignored.
        level
            The confidence level.
        interval
            ``"percentile"``, ``"normal"``, ``"bca"``, or ``"simultaneous"``, whose intervals cover
            all rows of the table jointly.
        by
            Instead of `at`, moderators or covariates whose observed values form subgroups. A numeric
            variable with more than 6 distinct values is cut at its quartiles.
        others
            How the moderators and covariates that `at` omits are averaged: over their conditional
            distribution ``"given"`` its values, or over their marginal one in the ``"sample"``.
        scale
            ``"difference"``, ``"ratio"``, or for probabilities ``"odds"``. A survival outcome also
            has ``"rmst"``, the difference in restricted mean survival time, and ``"hazard"``.
        effect
            The estimands to return, such as ``"HIE"``; by default all.
        groups
            Sets of mediators by name. Each gets an HDM: the joint indirect effect of its members.
        adjust
            ``"fdr"`` or ``"holm"`` adds ``p_adjusted``, adjusted across the mediators of each effect.

        Returns
        -------
        pandas.DataFrame
            The `at` columns, or the `by` columns and ``n``; ``treated``, if there are several arms
            or doses; ``level``, for an ordinal or nominal outcome; ``effect``, ``mediator``,
            ``estimate``, ``std_error``, ``conf_low``, ``conf_high``, ``p_value``; and ``bound_low``
            and ``bound_high``, the range of the estimate over plausible orders of the mediators. An
            estimate based on too few rows, clusters or events has no interval. A moderator
            with one of these names gets the prefix ``at_``.
        """
        request = read_effect_request(self._study, scale, effect, groups)
        return effects.tabulate_effects(
            request, at, self._build_interval(level, interval), others, by, adjust
        )

    def contrast(
        self,
        at: ProfileInput,
        versus: ProfileInput,
        level: float = 0.95,
        interval: str = "percentile",
        *,
        others: str = "given",
        scale: str = "difference",
    ) -> pd.DataFrame:
        """Each effect at `at` minus the same effect at `versus`, with the columns of :meth:`effects`.

        `versus` is one profile, or one for each profile of `at`. ``None`` is the sample average.
        Ratios are divided.
        """
        request = read_effect_request(self._study, scale)
        return effects.tabulate_contrasts(
            request, at, versus, self._build_interval(level, interval), others
        )

    def draws(
        self, at: ProfileInput = None, *, others: str = "given", scale: str = "difference"
    ) -> pd.DataFrame:
        """The bootstrap replicates: a row for each profile, effect and ``draw``, with its bounds."""
        return effects.tabulate_draws(read_effect_request(self._study, scale), at, others)

    def heterogeneity(
        self,
        level: float = 0.95,
        interval: str = "percentile",
        *,
        scale: str = "difference",
        effect: OptionalNames = None,
    ) -> pd.DataFrame:
        """Each effect's slope in each moderator. That of HIE is the index of moderated mediation.

        ``change`` is the moderator's increment: one unit, a level against the first, or one unit
        between two knots of a spline. The other moderators keep their distribution in the sample.
        On a ratio `scale`, it is the factor by which the ratio changes. ``joint_p_value`` tests that
        the effect has no slope in any moderator, by the largest studentized slope.
        """
        request = read_effect_request(self._study, scale, effect)
        return moderation.tabulate_heterogeneity(request, self._build_interval(level, interval))

    def regions(
        self,
        moderator: str,
        level: float = 0.95,
        interval: str = "percentile",
        *,
        others: str = "given",
        effect: OptionalNames = None,
    ) -> pd.DataFrame:
        """Where along a numeric moderator each effect differs from zero (Johnson-Neyman regions).

        The observed range is cut into segments from ``start`` to ``end``, in which ``sign`` is
        ``"positive"``, ``"negative"`` or ``"uncertain"``. `others` is as in :meth:`effects`.
        """
        request = read_effect_request(self._study, effect=effect)
        return moderation.tabulate_regions(
            request, moderator, self._build_interval(level, interval), others
        )

    def paths(
        self,
        at: ProfileInput = None,
        max_paths: int = 100,
        level: float = 0.95,
        interval: str = "percentile",
        *,
        others: str = "given",
    ) -> pd.DataFrame:
        """Path-specific effects: the effect along each chain of mediators alone, largest first.

        At most `max_paths` paths are listed for each profile. With identity links and no term that
        is nonlinear in a mediator, all paths sum to HIE. They follow the learned order; ``bound_low``
        and ``bound_high`` give their range over plausible orders, which the intervals cover.
        ``oriented`` is whether the direction of every edge at the path's mediators is identified.
        """
        return mediation.tabulate_paths(
            self._study, at, max_paths, self._build_interval(level, interval), others
        )

    def sensitivity(
        self,
        at: ProfileInput = None,
        rho: float | Sequence[float] | None = None,
        level: float = 0.95,
        interval: str = "percentile",
        *,
        others: str = "given",
        confounded: str = "mediators",
    ) -> pd.DataFrame:
        """HIE and each HDM under unmeasured confounding of each ``mediator`` and the outcome.

        `rho` is the correlation between the two errors, given the other mediators: by default −0.9
        to 0.9 in steps of 0.1. ``rho_zero`` is the correlation nearest 0 that makes the
        estimate zero under a plausible order; ``rho_zero_low`` and ``rho_zero_high`` are its range.

        With ``confounded="treatment"`` it gives HTE and HDE, and `rho` is the correlation between
        the outcome's error and the treatment's residual given the moderators and covariates.
        """
        if check_choice("confounded", confounded, ("mediators", "treatment")) == "treatment":
            return mediation.tabulate_treatment_sensitivity(
                self._study, at, rho, self._build_interval(level, interval), others
            )
        return mediation.tabulate_mediator_sensitivity(
            self._study, at, rho, self._build_interval(level, interval), others
        )

    def means(
        self,
        at: ProfileInput = None,
        level: float = 0.95,
        interval: str = "percentile",
        *,
        others: str = "given",
        scale: str = "difference",
    ) -> pd.DataFrame:
        """The mean, or the probability, of each of the four potential outcomes.

        The column ``world`` names them. Y(1, M(0)) is the outcome under the treatment, with the
        mediators as under the control. ``scale="rmst"`` gives restricted mean survival times.
        """
        return decomposition.tabulate_potential_outcome_means(
            self._study, at, self._build_interval(level, interval), others, scale
        )

    def decompose(
        self,
        at: ProfileInput = None,
        level: float = 0.95,
        interval: str = "percentile",
        *,
        hold: Mapping[str, Any] | None = None,
        others: str = "given",
        scale: str = "difference",
    ) -> pd.DataFrame:
        """The total effect (TE), and the pure and total natural direct and indirect effects.

        TE is PNDE plus TNIE, and also TNDE plus PNIE; ratios multiply. PNDE is HDE, and PNIE is HIE.
        CDE is the controlled direct effect, with the mediators at the values that `hold` gives by
        name; any other is at its mean or first level. PM, the proportion mediated, is TNIE as a
        fraction of TE, or of its excess over 1. It has no interval if TE may be zero.
        """
        return decomposition.tabulate_decomposition(
            self._study, at, hold, self._build_interval(level, interval), others, scale
        )

    def evalues(
        self,
        at: ProfileInput = None,
        level: float = 0.95,
        interval: str = "percentile",
        *,
        others: str = "given",
    ) -> pd.DataFrame:
        """E-values: the minimum strength of unmeasured confounding that could explain away an effect.

        ``ratio`` is HTE, HDE or HIE as a risk ratio or rate ratio. For a continuous outcome it is
        approximated from the standardized effect. ``e_value`` is that of the ratio, and
        ``e_value_limit`` that of the confidence limit nearer 1 (VanderWeele and Ding, 2017).
        """
        return decomposition.tabulate_evalues(
            self._study, at, self._build_interval(level, interval), others
        )

    def edges(self, level: float = 0.95, interval: str = "percentile") -> pd.DataFrame:
        """Every admissible edge, with a pair of mediators listed once.

        Returns
        -------
        pandas.DataFrame
            ``source``, ``target``, ``weight``, ``conf_low``, ``conf_high``; ``selected``, whether
            the edge is in the learned graph; ``oriented``, whether every plausible order agrees on
            its direction; ``frequency``, the share of resamples that select it, which is the sum of
            ``frequency_forward`` and ``frequency_reverse``; and for an interaction ``origin``, the
            moderator's value at which it is zero. An interaction is named like ``age:qsmk``. A factor
            or spline has a row for each of its columns, such as ``education[2]``, and they are
            selected together. The weight of a nonlinear edge is its average slope.
        """
        return edges.tabulate_edges(self._study, self._build_interval(level, interval))

    def graph(self, at: ProfileInput = None, *, others: str = "given") -> Graph:
        """The selected edges as a :class:`Graph`: the whole graph, or the one at one profile.

        Its weights are those of :meth:`edges`. By default :meth:`effects` also counts the edges that
        were not selected, so the graph's own effects differ a little from the fit's.
        """
        return learned.build_learned_graph(self._study, at, others)

    def form(self) -> pd.DataFrame:
        """The learned functional form: any nonlinear terms and interactions added to the paper's model.

        Returns
        -------
        pandas.DataFrame
            A description of each ``term``; its ``kind``; the ``equation`` in which it was found, and
            the ``p_value`` there; and ``movement``, the largest change in HTE, HDE, HIE, an HDM or a
            slope if it is removed, in standard errors. The table is empty if nothing was added.
        """
        return form.tabulate_added_terms(self._study.design)

    def diagnostics(self) -> pd.DataFrame:
        """Problems found with the model: ``check``, ``subject``, ``finding``, ``advice``, ``p_value``.

        It checks for an influential row, poor overlap of the propensity scores, differential
        attrition, sparse cells, an omitted nonlinear term or interaction, unequal variances under
        ``noise="equal"``, unstable or unoriented edges, and failed resamples. The table is empty if
        it finds none.
        """
        return diagnostics.tabulate_diagnostics(self._study)

    def dropped(self) -> pd.DataFrame:
        """The rows that were not used. Of a Dask data frame, the first million of them.

        Returns
        -------
        pandas.DataFrame
            Each row's ``position`` in the data, from 0; its ``label`` in their index, as an
            integer or a string; and the ``reason``.
        """
        return dropped.tabulate_dropped_rows(self._study.design.sample)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to a file that :func:`load` reads. An existing file is replaced atomically.

        The file holds the model's columns for the rows used, so protect it as you do the data. Of
        more than 50,000 rows, a linear model keeps a subsample of about that size.
        """
        files.write_state(state.to_state(self._study), path)

    # CATE. The model is determined by the fit's seed, so a loaded fit reproduces it.

    @cached_property
    def _cate_model(self) -> CateModel:
        return fit_cate_model(self._study)

    def _read_optional_data(self, data: Any) -> PredictionData | None:
        if data is None and not self._study.design.sample.has_all_rows:
            return None
        return read_prediction_data(self._study.design, data)

    def predict(self, data: Any = None) -> pd.DataFrame:
        """Each row's conditional average treatment effects (CATE): HTE, HDE and HIE given its moderators.

        A cross-fitted doubly robust learner is trained on first use. It captures thresholds, nonlinear
        effects and interactions of the moderators, and shrinks towards the average effect. A row of
        the study, which is recognized by its values, gets an out-of-fold deviation from that average.
        For intervals, use :meth:`effects`; to validate the predictions, :meth:`calibration`.

        Parameters
        ----------
        data
            A pandas or polars data frame that has every moderator. By default it is the rows that
            were used, which a linear fit to more than 50,000 rows does not keep.

        Returns
        -------
        pandas.DataFrame
            ``HTE``, ``HDE`` and ``HIE``, as differences, with the index of `data`. They are missing
            where a moderator is. With several arms or doses the arm follows in brackets, as does the
            level of an ordinal or nominal outcome: ``HTE[high dose][cured]``.
        """
        design = self._study.design
        rows = read_prediction_data(design, data)
        if design.options.moderators:
            predictions = self._cate_model.predict_effects(rows.values, rows.study_indices)
        else:
            predictions = repeat_average_effects(self._study, len(rows.values))
        return tabulate_predictions(design, rows, predictions)

    def calibration(self, quantiles: int = 5, level: float = 0.95) -> Calibration:
        """Validate :meth:`predict`: the held-out total effect in each quantile of the predicted CATE.

        It also tests whether the predictions rank individuals better than random.

        Parameters
        ----------
        quantiles
            The number of groups, from 2 to 20.
        level
            The confidence level.
        """
        check_cate_request(self._study.design, "calibration", level)
        quantiles = check_quantile_count(self._study.design, quantiles)
        return assess_calibration(self._cate_model, quantiles, level)

    def subgroups(
        self, data: Any = None, *, max_groups: int = 4, min_share: float = 0.1, level: float = 0.95
    ) -> Subgroups:
        """Find subgroups that differ in the total effect, or in its mediation.

        Threshold rules on the moderators are searched in one half of the rows. The model is then
        fitted to each subgroup in the other half, so the search does not bias the intervals.

        Parameters
        ----------
        data
            Rows to assign to the subgroups, as in :meth:`predict`. The search does not use them.
        max_groups
            The maximum number of subgroups, from 2 to 8.
        min_share
            The minimum fraction of the rows in a subgroup.
        level
            The confidence level.
        """
        check_cate_request(self._study.design, "subgroups", level)
        interval, rows = self._build_interval(level, "percentile"), self._read_optional_data(data)
        return find_subgroups(self._study, rows, max_groups, min_share, interval, type(self))

    def policy(
        self,
        cost: float | Mapping[Any, float] = 0,
        data: Any = None,
        *,
        better: Any = None,
        level: float = 0.95,
    ) -> Policy:
        """Learn a treatment policy from the predicted CATE, and estimate its gain on held-out rows.

        It treats those whose predicted benefit exceeds the cost. With several arms or doses, each
        individual gets the one with the largest net benefit.

        Parameters
        ----------
        cost
            The cost of treating one individual, in the units of the effects. It may be given by arm.
        data
            Rows to recommend a treatment for, as in :meth:`predict`.
        better
            Whether a ``"higher"`` or a ``"lower"`` outcome is favorable. The default is higher, but
            a lower risk for survival. For an ordinal or nominal outcome, name the favorable levels.
        level
            The confidence level.
        """
        design = self._study.design
        check_cate_request(design, "policy", level)
        objective, rows = read_objective(design, cost, better), self._read_optional_data(data)
        return evaluate_policy(self._cate_model, objective, rows, level)

    # Figures

    def plot_graph(
        self,
        at: ProfileInput = None,
        *,
        mediators: NameSelection = None,
        covariates: bool = False,
        others: str = "given",
        ax: Any = None,
        whole: bool = False,
        arm: Any = None,
        width: float | None = None,
    ) -> Any:
        """Draw the selected edges in layers, from the treatment to the outcome.

        By default this is the graph at the sample's average. A tag on an edge names its
        moderators, or has a letter that the caption explains.

        Positive edges are solid and blue, negative ones dashed and orange. Width shows the weight in
        standard deviations, and up to 20 edges are labelled with the weights of :meth:`graph`. An
        edge with a low selection frequency is pale, and one whose direction is not identified has a
        circle at each end. A factor or spline is one node, whose edges are dotted and grey.

        Parameters
        ----------
        at
            Up to 12 profiles, as in :meth:`effects`. Each gets a panel, and all share one layout.
            The edges are then those at the profile, and have no tags.
        mediators
            The mediators to draw. By default those with the largest effects: up to 12, and no more
            than are legible at the `width`.
        covariates
            Whether to draw the whole graph, with the covariates too.
        others
            As in :meth:`effects`.
        ax
            Axes to draw on, one for each profile.
        whole
            Whether to draw the whole graph, in which each moderator and interaction that has an
            edge is a node.
        arm
            The arms of the treatment to draw, or its doses; by default all.
        width
            The figure's width in inches, such as 3.5 for a journal's column or 7 for its page. The
            panels, labels and caption are laid out for it. By default it suits what is drawn.
        """
        figure = build_graph_figure(
            self._study, at, mediators, covariates, others, whole, arm, width
        )
        return _draw_figure(figure, ax)

    def plot_effects(
        self,
        moderator: str | None = None,
        at: ProfileInput = None,
        *,
        effects: NameSelection = ("HTE", "HDE", "HIE"),
        mediators: NameSelection = None,
        level: float = 0.95,
        interval: str = "percentile",
        others: str = "given",
        ax: Any = None,
        scale: str = "difference",
        arm: Any = None,
        outcome_level: Any = None,
        width: float | None = None,
    ) -> Any:
        """Draw effects along a moderator, as curves with bands over a histogram of its values.

        A categorical or binary moderator gets points with intervals instead. The axis omits a
        long tail that holds at most 2.5% of the sample, and the caption says so.

        Parameters
        ----------
        moderator
            The moderator along the axis; by default the first.
        at
            Up to 8 profiles of the other moderators, each drawn in its own style, as is each arm of
            the treatment.
        effects
            The effects to draw, a panel each. ``"HDM"``, ``"HTM"`` and ``"HIM"`` get a panel for
            each mediator.
        mediators
            The mediators of those panels. By default as many as fill 9, largest effects first.
        level, interval, others
            As in :meth:`effects`. ``"simultaneous"`` bands cover the whole axis jointly.
        ax
            Axes to draw on, one for each panel.
        scale
            As in :meth:`effects`. Ratios get a logarithmic axis around 1.
        arm, outcome_level
            The arms or doses to draw, and the levels of an ordinal or nominal outcome; by default
            all.
        width
            The figure's width in inches, as in :meth:`plot_graph`.
        """
        figure = build_effects_figure(
            self._study,
            moderator,
            at,
            effects,
            mediators,
            level,
            interval,
            others,
            scale,
            arm,
            outcome_level,
            width,
        )
        return _draw_figure(figure, ax)

    def plot_mediators(
        self,
        at: ProfileInput = None,
        *,
        effects: NameSelection = None,
        mediators: NameSelection = None,
        level: float = 0.95,
        interval: str = "percentile",
        others: str = "given",
        ax: Any = None,
        scale: str = "difference",
        arm: Any = None,
        outcome_level: Any = None,
        width: float | None = None,
    ) -> Any:
        """Draw a forest plot of the effects through each mediator.

        A broad pale bar spans an estimate's range over the plausible orders of the mediators.

        Parameters
        ----------
        at
            Up to 8 profiles, each drawn in its own style.
        effects
            Any of ``"HDM"``, ``"HIM"`` and ``"HTM"``, a panel each. By default all three, or HDM
            alone if the fit has one mediator or the `width` is under 6 inches.
        mediators
            The rows, from the top. By default all mediators, or the 20 with the largest effects,
            sorted by their estimates in the first panel.
        level, interval, others
            As in :meth:`effects`.
        ax
            Axes to draw on, one for each effect.
        scale, arm, outcome_level, width
            As in :meth:`plot_effects`.
        """
        figure = build_mediators_figure(
            self._study,
            at,
            effects,
            mediators,
            level,
            interval,
            others,
            scale,
            arm,
            outcome_level,
            width,
        )
        return _draw_figure(figure, ax)

    def plot_matrix(
        self,
        at: ProfileInput = None,
        *,
        mediators: NameSelection = None,
        covariates: bool = False,
        standardize: bool = True,
        others: str = "given",
        ax: Any = None,
        arm: Any = None,
        width: float | None = None,
    ) -> Any:
        """Draw the heat map of the adjacency matrix of :meth:`graph`, with sources in rows.

        Each cell gives its weight, or its sign where the columns are too many for numbers.

        Parameters
        ----------
        at
            Up to 12 profiles, a panel each on one colour scale. ``None`` draws the whole graph.
        mediators
            The mediators to draw. By default those with the largest effects: up to 40, and no more
            than are legible at a `width` that is given.
        covariates
            Whether the whole graph shows the covariates too.
        standardize
            Whether weights are in standard deviations of source and target, which makes them
            comparable, or in the data's units.
        others
            As in :meth:`effects`.
        ax
            Axes to draw on, one for each profile.
        arm, width
            As in :meth:`plot_graph`.
        """
        figure = build_matrix_figure(
            self._study, at, mediators, covariates, standardize, others, arm, width
        )
        return _draw_figure(figure, ax)

    def plot_sensitivity(
        self,
        at: ProfileInput = None,
        *,
        effect: str | None = None,
        mediators: NameSelection = None,
        rho: Sequence[float] | None = None,
        level: float = 0.95,
        interval: str = "percentile",
        others: str = "given",
        ax: Any = None,
        confounded: str = "mediators",
        arm: Any = None,
        outcome_level: Any = None,
        width: float | None = None,
    ) -> Any:
        """Draw :meth:`sensitivity`: an effect against the strength of unmeasured confounding.

        A circle marks the correlation at which the estimate is zero.

        Parameters
        ----------
        at
            Up to 8 profiles, each drawn in its own style.
        effect
            ``"HIE"``, the default, or ``"HDM"`` for that of the confounded mediator. Under a
            confounded treatment, ``"HTE"`` or ``"HDE"``; by default both, a panel each.
        mediators
            The mediators, a panel each. By default all, or the 6 with the largest HDM.
        rho
            The correlations along the axis; by default from −0.9 to 0.9.
        level, interval, others
            As in :meth:`effects`.
        ax
            Axes to draw on, one for each panel.
        confounded
            ``"mediators"`` or ``"treatment"``: which shares an unmeasured confounder with the outcome.
        arm, outcome_level, width
            As in :meth:`plot_effects`.
        """
        figure = build_sensitivity_figure(
            self._study,
            at,
            effect,
            mediators,
            rho,
            level,
            interval,
            others,
            confounded,
            arm,
            outcome_level,
            width,
        )
        return _draw_figure(figure, ax)

    def plot_calibration(self, quantiles: int = 5, level: float = 0.95, *, ax: Any = None) -> Any:
        """Draw :meth:`calibration`: held-out effects with intervals, beside the predicted ones.

        Parameters
        ----------
        quantiles, level
            As in :meth:`calibration`.
        ax
            Axes to draw on, one for each arm and level of the outcome, up to 9.
        """
        calibration = self.calibration(quantiles, level)
        return _draw_figure(build_calibration_figure(self._study, calibration, level), ax)

    # Reports

    def _repr_html_(self) -> str:
        from hcgpy.presentation.report.page import render_notebook_view

        return render_notebook_view(self.summary())

    def report(
        self,
        path: str | os.PathLike[str],
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        *,
        title: str | None = None,
    ) -> None:
        """Write a self-contained HTML report. It works offline, and holds no row of the data.

        It has any failed diagnostics, the findings in sentences, the graph with a control for each
        moderator and arm, the figures, the tables and the methods.

        Parameters
        ----------
        path
            The file. An earlier report is replaced atomically, and any other file is kept.
        at
            Values by moderator name. Those controls stop at these values, and can be set together.
            By default controls stop at levels or round numbers, and as many of the most significant
            moderators can be set together as a few seconds and megabytes allow.
        level
            The confidence level.
        title
            The heading; by default it names the treatment and the outcome.
        """
        # The template library is slow to import, and printing a fit never needs it.
        from hcgpy.presentation.report.page import write_report

        write_report(self.summary(level).overview, path, at, title)


def _draw_figure(figure: FigureSpec, ax: Any) -> Any:
    # matplotlib is slow to import, and printing a fit never needs it.
    from hcgpy.presentation.plots.draw import draw_figure

    return draw_figure(figure, ax)
