"""A study and its overview as shared outputs see them: without the comparisons that are withheld."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, wraps
from typing import Concatenate

from hcgpy.design.design import Comparison, Design
from hcgpy.diagnostics.edges import compute_edge_stability
from hcgpy.diagnostics.table import Diagnostic, check_edges
from hcgpy.inference.intervals import Estimates
from hcgpy.inference.study import Study
from hcgpy.messages import omit_confidential_text
from hcgpy.model.variables import Variable
from hcgpy.presentation.disclosure.policy import DisclosurePolicy
from hcgpy.presentation.disclosure.tables import is_slope_shared, redact_diagnostic, redact_table
from hcgpy.results.overview import EffectRow, Overview


@dataclass(frozen=True, eq=False)
class _RestrictedDesign(Design):
    """A design whose tables have only the `shared_comparisons`."""

    shared_comparisons: list[Comparison] = field(kw_only=True)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return self.shared_comparisons


def restrict_study(study: Study) -> Study:
    """Return the study without its withheld arms and outcome levels, or the labels of small levels.

    Its estimates are those of `study`. Raises `InputError` if none of them may be shared.
    """
    design, policy = study.design, DisclosurePolicy(study.design)
    if policy.refusal:
        raise policy.refusal
    variables = [_mask_small_levels(policy, variable) for variable in design.spec.variables]
    if variables == design.spec.variables and policy.shared_comparisons == design.comparisons:
        return study
    parts = {part.name: getattr(design, part.name) for part in fields(Design)}
    parts["spec"] = replace(design.spec, variables=variables)
    parts["treated"] = [arm for arm in design.treated if arm not in policy.small_arms]
    restricted = _RestrictedDesign(**parts, shared_comparisons=policy.shared_comparisons)
    return replace(
        study,
        estimator=replace(study.estimator, design=restricted),
        point=replace(study.point, design=restricted),
        bootstrap=replace(study.bootstrap, design=restricted),
    )


def _mask_small_levels(policy: DisclosurePolicy, variable: Variable) -> Variable:
    """Rename each small level. Its label becomes its code, by which an argument can still name it."""
    if not variable.levels:
        return variable
    levels, codes = list(variable.levels), list(variable.codes or variable.levels)
    for number, index in enumerate(policy.find_small_levels(variable).nonzero()[0], 1):
        levels[index], codes[index] = f"(withheld {number})", levels[index]
    return variable if levels == variable.levels else replace(variable, levels=levels, codes=codes)


def apply_disclosure_policy[**P, T](
    build_output: Callable[Concatenate[Study, P], T],
) -> Callable[Concatenate[Study, P], T]:
    """Decorate a function that builds a shared output: restrict its study, and redact its warnings."""

    @wraps(build_output)
    def build_shared_output(study: Study, /, *args: P.args, **kwargs: P.kwargs) -> T:
        with omit_confidential_text():
            return build_output(restrict_study(study), *args, **kwargs)

    return build_shared_output


@dataclass(frozen=True, eq=False)
class SharedOverview(Overview):
    """The overview of a restricted study, with redacted diagnostics and no withheld slope."""

    unredacted: Overview  # of the same study, which computes and caches the estimates

    @cached_property
    def policy(self) -> DisclosurePolicy:
        """What is withheld."""
        return DisclosurePolicy(self.study.design)

    @cached_property
    def violations(self) -> list[Diagnostic]:
        return [redact_diagnostic(self.policy, each) for each in self.unredacted.violations]

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """The rows of `Fit.diagnostics`, with no withheld edge."""
        edges = redact_table(self.policy, "edges", compute_edge_stability(self.study))
        return [*self.violations, *check_edges(edges), *self.estimation_problems]

    @cached_property
    def _draws(self) -> Estimates:
        return self.unredacted._draws

    @cached_property
    def _slope_rows(self) -> list[EffectRow]:
        return [
            row
            for row in self.unredacted._slope_rows
            if is_slope_shared(self.policy, row["moderator"], row["start"], row["end"])
        ]


def share_overview(overview: Overview) -> SharedOverview:
    """Apply the policy to an overview. Raises `InputError` if no estimate may be shared."""
    study = restrict_study(overview.study)
    if study is not overview.study:
        overview = Overview(study, overview.interval)
    return SharedOverview(study, overview.interval, overview)
