"""Moderation tags: the selected interactions, written on the edges that they modify."""

import numpy as np
import pandas as pd

from hcgpy.design.design import Design
from hcgpy.diagnostics.table import MIN_STABLE_FREQUENCY
from hcgpy.formatting import format_level, join_names
from hcgpy.inference.study import Study
from hcgpy.model.terms import Term
from hcgpy.presentation.disclosure.policy import DisclosurePolicy
from hcgpy.presentation.labels import Labels
from hcgpy.presentation.plots.network import ENDPOINTS, map_columns_to_nodes
from hcgpy.presentation.text_layout import MINUS

NO_TAGS = pd.Series([], pd.MultiIndex.from_arrays(np.empty((2, 0), int), names=ENDPOINTS), object)
_MAX_NAMES_PER_LETTER = 6
_UNSTABLE = " (?)"
_INCREASES, _DECREASES, _UNSIGNED = "+ ", f"{MINUS} ", "\N{PLUS-MINUS SIGN} "


def build_edge_tags(study: Study) -> pd.Series:
    """By source and target column: a line of text for each variable that moderates the edge."""
    labels = Labels(study.design)
    interactions = _tabulate_interactions(study, labels)
    if not len(interactions):
        return NO_TAGS
    rows = interactions.groupby([*ENDPOINTS, "variable"], sort=False).agg(
        text=("text", "first"),
        count=("text", "size"),
        frequency=("frequency", "max"),
        size=("size", "max"),
    )
    rows = rows.sort_values("size", ascending=False, kind="stable").reset_index()
    # Several slopes, as of a factor or a spline, have no single sign.
    unsigned = [_UNSIGNED + labels[name] for name in rows["variable"]]
    lines = rows["text"].where(rows["count"] == 1, unsigned)
    lines += np.where(rows["frequency"] < MIN_STABLE_FREQUENCY, _UNSTABLE, "")
    return lines.groupby([rows[end] for end in ENDPOINTS]).agg("\n".join)


def _tabulate_interactions(study: Study, labels: Labels) -> pd.DataFrame:
    """A row for each slope of a selected interaction, and each moderating variable in it."""
    spec, fits = study.design.spec, study.point.fits
    node_column, slopes = map_columns_to_nodes(study.design), fits.coefficients.slopes.mean(axis=0)
    frequency = np.full(fits.selected[0].shape, np.nan)
    if len(study.bootstrap):
        frequency = study.bootstrap.fits.selected.mean(axis=0)
    policy, rows = DisclosurePolicy(study.design), []
    for column, _, right in spec.interaction_columns[
        spec.interaction_columns[:, 2] >= spec.n_baseline
    ]:
        term_index = spec.column_terms[column]
        term, factor = spec.terms[term_index], spec.terms[spec.column_terms[right]]
        variable = spec.variables[spec.variable_index[factor.variables[0]]]
        source = spec.get_columns(variable).start if factor.is_added else node_column[right]
        for predictor in np.flatnonzero(fits.selected[0, spec.predictor_nodes, term_index]):
            node, slope = spec.predictor_nodes[predictor], slopes[predictor, column]
            is_shared = not policy.withheld_weights[predictor, column]
            rows += [
                {
                    "source": source,
                    "target": spec.node_columns[node],
                    "variable": name,
                    "text": _format_moderator(labels, term, name, slope)
                    if is_shared
                    else labels[name],
                    "frequency": frequency[node, term_index],
                    "size": abs(slope) * spec.scale[column] * is_shared,
                }
                for name in term.variables[:-1]
                if slope
            ]
    return pd.DataFrame(rows)


def _format_moderator(labels: Labels, term: Term, name: str, slope: float) -> str:
    """A moderator's label, with the sign of the interaction if it has a single slope."""
    spec = labels.design.spec
    levels = spec.variables[spec.variable_index[name]].levels
    if term.factors != term.variables or len(term.factors) > 2 or len(levels or ()) > 2:
        return _UNSIGNED + labels[name]
    text = (_INCREASES if slope > 0 else _DECREASES) + labels[name]
    return f"{text} = {format_level(levels[1])}" if levels else text


def describe_tags(design: Design, tags: pd.Series, letters: dict[str, str]) -> list[str]:
    """Caption notes on the tags' notation, and on the `letters` that abbreviate them."""
    lines = [line for tag in tags for line in tag.splitlines()]
    if not (lines or (len(tags) and design.options.moderators)):
        return []
    average = "Edges are at the sample's average."
    if not lines:
        return ["No moderation of these edges was selected.", average]
    notation = "A tag names the moderators of its edge"
    if any(line.startswith((_INCREASES, _DECREASES)) for line in lines):
        notation += f": the weight increases with + and decreases with {MINUS}"
    if any(line.startswith(_UNSIGNED) for line in lines):
        notation += f"; {_UNSIGNED}has several slopes or is nonlinear"
    if any(line.endswith(_UNSTABLE) for line in lines):
        notation += f";{_UNSTABLE} was selected in under {MIN_STABLE_FREQUENCY:.0%} of resamples"
    abbreviations = [
        f"{letter}: {join_names(tag.splitlines(), _MAX_NAMES_PER_LETTER)}\n"
        for tag, letter in letters.items()
    ]
    return [*abbreviations, f"{notation}.", average]
