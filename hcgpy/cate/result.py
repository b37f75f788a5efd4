"""Argument validation and formatting shared by `Calibration`, `Subgroups` and `Policy`."""

from dataclasses import dataclass

import pandas as pd

from hcgpy.design.design import Design
from hcgpy.errors import InputError
from hcgpy.formatting import Summary, format_level, format_number
from hcgpy.inference.intervals import Interval
from hcgpy.messages import format_arg, format_method


@dataclass(frozen=True, eq=False, repr=False)
class PrintableResult:
    """A result that displays as its `summary`."""

    summary: Summary

    def __repr__(self) -> str:
        return repr(self.summary)

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()


def check_cate_request(design: Design, method_name: str, level: float) -> None:
    """Raise unless the fit has moderators and `level` is a valid confidence level."""
    if not design.options.moderators:
        raise InputError(
            f"{format_method(method_name)} needs moderators, and the fit has none.",
            f"Fit again with the candidate effect modifiers as {format_arg('moderators')}.",
            argument="moderators",
        )
    Interval("normal", level, 0)  # The constructor validates `level`.


def format_estimates(table: pd.DataFrame, label_columns: list[str], level: float) -> pd.DataFrame:
    """Format those of `label_columns` that the table has, then each estimate and its interval."""
    cells = {name: table[name].map(format_level) for name in label_columns if name in table}
    cells["estimate"] = table["estimate"].map(format_number, na_action="ignore")
    low, high = (table[name].map(format_number) for name in ("conf_low", "conf_high"))
    cells[f"{100 * level:g}% interval"] = (low + " to " + high).where(table["conf_low"].notna())
    return pd.DataFrame(cells).astype(object).fillna("none")


def describe_outcome_mean(design: Design) -> str:
    """Name the quantity whose differences are the effects, such as a mean or a risk."""
    outcome = design.spec.outcome
    return outcome.family.describe_mean(outcome.name, outcome.levels or [])
