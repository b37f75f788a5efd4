"""The plug-in treatment policy, and its held-out gain over each uniform policy."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.cate.held_out import estimate_noise_fraction, regress_scores
from hcgpy.cate.model import CateModel
from hcgpy.cate.prediction_data import PredictionData
from hcgpy.cate.result import PrintableResult, describe_outcome_mean, format_estimates
from hcgpy.design.design import Design
from hcgpy.errors import InputError, check_choice, format_values
from hcgpy.formatting import Section, Summary, format_level, join_names
from hcgpy.graph.table import to_list
from hcgpy.messages import format_arg, format_value
from hcgpy.numerics.arrays import Array


@dataclass(frozen=True, eq=False, repr=False)
class Policy(PrintableResult):
    """An individualized treatment rule, as :meth:`Fit.policy` returns it.

    Attributes
    ----------
    gains
        A row for each treatment that could be given to ``everyone``, the control first: the ``share``
        of the sample that the policy assigns to it, and the policy's held-out gain in value per
        individual over assigning it to all. That is an ``estimate``, net of costs, with its
        ``std_error``, ``conf_low`` and ``conf_high``.
    assignments
        For each row of `data`, with its index: the ``recommended`` treatment, and its predicted
        ``net_benefit`` over the control. It is ``None`` if no data are given and the fit keeps only
        a subsample of its rows.
    """

    gains: pd.DataFrame
    assignments: pd.DataFrame | None


@dataclass(frozen=True, eq=False)
class PolicyObjective:
    """The net benefit that a policy maximizes."""

    utilities: Array  # (reported levels,): of one unit of each effect
    costs: Array  # (arms,)
    description: str

    def compute_net_benefits(self, effects: Array) -> Array:
        """Convert total effects (comparisons, ...) to net benefits (1 + arms, ...), the control first."""
        by_arm = effects.reshape(len(self.costs), len(self.utilities), *effects.shape[1:])
        benefits = (np.moveaxis(by_arm, (0, 1), (-2, -1)) @ self.utilities) - self.costs
        return np.concatenate([np.zeros((1, *effects.shape[1:])), np.moveaxis(benefits, -1, 0)])


def read_objective(design: Design, cost: Any, better: Any) -> PolicyObjective:
    """Validate the arguments `cost` and `better`, and return the objective that they define."""
    outcome, costs = design.spec.outcome, _read_costs(design, cost)
    levels = outcome.family.reported_levels
    if levels[0] is None:
        better = outcome.family.better if better is None else better
        is_higher = check_choice("better", better, ("higher", "lower")) == "higher"
        description = f"{'raise' if is_higher else 'lower'} {describe_outcome_mean(design)}"
        return PolicyObjective(np.array([1.0 if is_higher else -1.0]), costs, description)
    values = [] if better is None else to_list(better)
    favorable = sorted({int(outcome.encode_value(value, "better")) for value in values})
    if not 0 < len(favorable) < len(levels):
        raise InputError(
            f"{format_arg('better')} must name the favorable levels of {outcome.name!r}: at least "
            "one, and not all.",
            f"Its levels are {format_values(outcome.levels or [])}.",
            argument="better",
        )
    names = " or ".join(format_level(outcome.decode_value(level)) for level in favorable)
    description = f"raise the probability that {outcome.name} = {names}"
    return PolicyObjective(1.0 * np.isin(np.arange(len(levels)), favorable), costs, description)


def _read_costs(design: Design, cost: Any) -> Array:
    treatment, costs = design.spec.treatment, [cost] * len(design.treated)
    if isinstance(cost, Mapping):
        arms = [format_level(treatment.decode_value(arm)) for arm in design.treated]
        by_arm = {format_level(arm).casefold(): value for arm, value in cost.items()}
        if sorted(by_arm) != sorted(arm.casefold() for arm in arms):
            raise InputError(
                f"{format_arg('cost')} names {format_values(cost)}.",
                f"Give one cost for each of {format_values(arms)}, relative to the control.",
                argument="cost",
            )
        costs = [by_arm[arm.casefold()] for arm in arms]
    for value in costs:
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not (is_number and np.isfinite(float(value))):
            raise InputError(
                f"{format_arg('cost')} must be a finite number in the units of the effects, or one "
                f"for each arm by name, not {format_value(value)}.",
                argument="cost",
            )
    return np.array(costs, float)


def evaluate_policy(
    model: CateModel, objective: PolicyObjective, data: PredictionData | None, level: float
) -> Policy:
    """Assign each row the treatment with the largest predicted net benefit, and estimate the gains."""
    design, sample = model.study.design, model.sample
    treatments = pd.Series(
        [design.spec.treatment.decode_value(arm) for arm in (design.control, *design.treated)]
    )
    predicted = objective.compute_net_benefits(model.hte_by_fold)
    scores = objective.compute_net_benefits(model.scores)
    assigned = model.select_out_of_fold(predicted).argmax(axis=0)
    policy_scores, records = scores[assigned, np.arange(len(sample))], []
    for arm, treatment in enumerate(treatments):
        differences = np.delete(predicted, arm, axis=0) - predicted[arm]
        noise = max(estimate_noise_fraction(each, sample.weights) for each in differences)
        gain = regress_scores(sample, policy_scores - scores[arm], np.ones(len(sample)), 1 + noise)
        share = np.average(assigned == arm, weights=sample.weights)
        records.append({"everyone": treatment, "share": share} | gain.to_record(level))
    gains, assignments = pd.DataFrame(records), None
    if data is not None:
        total_effects = model.predict_effects(data.values, data.study_indices)[:, 0]
        benefits = objective.compute_net_benefits(total_effects)
        recommended = treatments.array.take(benefits.argmax(axis=0))
        assignments = data.build_table(
            {"recommended": recommended, "net_benefit": benefits.max(axis=0)}
        )
    return Policy(_summarize_policy(design, objective, gains, level), gains, assignments)


def _summarize_policy(
    design: Design, objective: PolicyObjective, gains: pd.DataFrame, level: float
) -> Summary:
    arms = [f"{design.options.treatment} = {format_level(value)}" for value in gains["everyone"]]
    shares = [f"{arm} to {share:.1%}" for arm, share in zip(arms, gains["share"], strict=True)]
    costs = [f"{cost:g} for {arm}" for cost, arm in zip(objective.costs, arms[1:], strict=True)]
    lines = [
        f"The objective is to {objective.description}, at a cost of {join_names(costs)}.",
        f"The policy assigns {join_names(shares)}.",
        "Its held-out gain per individual, net of costs, over one treatment for everyone:",
    ]
    verb = "does better" if (gains["conf_low"] > 0).all() else "is not shown to do better"
    note = f"The individualized policy {verb} than the best single treatment for everyone."
    cells = format_estimates(gains.assign(everyone=arms), ["everyone"], level)
    return Summary([Section("Treatment policy", lines, cells, [note])])
