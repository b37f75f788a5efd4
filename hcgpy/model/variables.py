"""How each column is coded: as a number, a number with a spline, or the levels of a factor."""

import numbers
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hcgpy import limits
from hcgpy.data.columns import Column
from hcgpy.data.missing_codes import normalize_label
from hcgpy.data.value_labels import to_plain_label
from hcgpy.errors import InputError, build_argument_error, format_values, suggest_name, warn
from hcgpy.families import Family, Gaussian
from hcgpy.messages import format_arg, format_hint, format_value
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.splines import PiecewiseCubic, build_natural_splines

# The roles of the columns that the outcome's family reads besides the outcome.
AUXILIARY_ROLES = ("event", "offset")
# Values this close, as 0.3 and 0.1 + 0.2 are, differ by rounding alone.
_ROUNDING_TOLERANCE = 1e-15
# The labels that make a level the default control, in order of priority.
_CONTROL_PATTERNS = [
    re.compile(f"{word}s?([ _-](group|arm|condition))?") for word in ("control", "placebo")
]


@dataclass(frozen=True)
class Variable:
    """A column of the data. Its *coded* value is its number, or the index of its level."""

    name: str
    role: str
    low: float  # the range of the coded values
    high: float
    is_binary: bool
    levels: list[Any] | None = None  # the first is the reference
    knots: list[float] | None = None
    family: Family = field(default_factory=Gaussian)  # of a mediator or the outcome
    codes: list[Any] | None = None  # of each level, if the levels are a labelled column's labels

    @property
    def labels(self) -> list[str]:
        """The names of the columns of its basis."""
        if self.knots:
            return [self.name, *(f"{self.name}[spline {k}]" for k in range(1, len(self.knots) - 1))]
        if self.levels and self._has_indicators:
            return [f"{self.name}[{level}]" for level in self.levels[1:]]
        return [self.name]

    @property
    def is_discrete(self) -> bool:
        """Whether it is a factor, or a number with two values."""
        return bool(self.levels) or self.is_binary

    @property
    def _has_indicators(self) -> bool:
        return len(self.levels or ()) > 2 and self.role != "outcome"

    def evaluate_basis(self, coded: Array) -> Array:
        """Return the columns (..., columns): level indicators, or the value and its spline basis."""
        if self.levels and self._has_indicators:
            return (coded[..., None] == np.arange(1, len(self.levels))).astype(float)
        if self.knots:
            return np.concatenate([coded[..., None], self.pieces(coded)], axis=-1)
        return coded[..., None]

    @cached_property
    def pieces(self) -> PiecewiseCubic:
        """The nonlinear basis functions of its spline."""
        return build_natural_splines(np.array(self.knots))

    def encode_column(self, column: Column) -> Array:
        """Return the coded values of a column of the data."""
        if self.levels is None:
            return np.asarray(column, float)
        if isinstance(column, np.ndarray):
            if self.is_binary and not self.codes:
                return np.where(np.isnan(column), np.nan, column == self.levels[1])
            column = pd.Categorical(column)  # One partition of a factor may hold only numbers.
        indices = {
            name: k for names in (self.codes, self.levels) for k, name in enumerate(names or ())
        }
        codes = [indices.get(to_plain_label(label), np.nan) for label in column.categories]
        return np.array([*codes, np.nan], float)[column.codes]

    def encode_value(self, value: Any, name: str) -> float:
        """Return the coded form of a value that the user gave for the argument `name`."""
        if self.levels is None:
            if not (isinstance(value, numbers.Real | np.bool_) and np.isfinite(float(value))):
                raise build_argument_error(
                    name,
                    f"needs a finite number for {self.name!r}, not {format_value(value)}.",
                    column=self.name,
                )
            return float(value)
        if pd.api.types.is_scalar(value) and not pd.isna(value):
            normalizers = (to_plain_label, normalize_label)
            for normalize, names in product(normalizers, (self.levels, self.codes or [])):
                known = [normalize(level) for level in names]
                if normalize(value) in known:
                    return float(known.index(normalize(value)))
        raise build_argument_error(
            name,
            f"has {format_value(value)}, which is not a level of {self.name!r}."
            f"{suggest_name(value, self.levels)}",
            f"Its levels are {format_values(self.levels)}.",
            column=self.name,
        )

    def decode_value(self, coded: float) -> Any:
        """Return the level or number of a coded value."""
        return coded if self.levels is None else self.levels[int(coded)]


class TreatmentContrast(NamedTuple):
    """The `control` and `treated` that the user gave, either of which may be left out."""

    control: Any
    treated: list[Any]

    def choose_control(self, treatment: Variable) -> int:
        """Return the control level: `control`, else one labeled as a control, else the first."""
        if self.control is not None:
            return int(treatment.encode_value(self.control, "control"))
        treated_levels = [treatment.encode_value(level, "treated") for level in self.treated]
        labels = {
            k: normalize_label(level)
            for k, level in enumerate(treatment.levels or ())
            if k not in treated_levels
        }
        named = (k for regex in _CONTROL_PATTERNS for k in labels if regex.fullmatch(labels[k]))
        return next(named, next(iter(labels), 0))


def make_variable(name: str, role: str, column: Column, contrast: TreatmentContrast) -> Variable:
    """Decide the coding of a column, from the rows that are used."""
    if role in AUXILIARY_ROLES:  # These may be constant.
        return Variable(name, role, float(np.nanmin(column)), float(np.nanmax(column)), False)
    if isinstance(column, pd.Categorical):
        used = np.bincount(column.codes[column.codes >= 0], minlength=len(column.categories)) > 0
        _check_levels(name, int(used.sum()), len(column))
        levels = [to_plain_label(label) for label in column.categories[used]]
        variable = Variable(name, role, 0.0, len(levels) - 1.0, len(levels) == 2, levels)
    else:
        column = column[~np.isnan(column)]
        low, high = _measure_range(name, column)
        is_binary = bool(((column == low) | (column == high)).all())
        variable = Variable(name, role, low, high, is_binary)
    if role == "treatment" and variable.is_binary:
        variable = convert_to_binary_factor(variable)
    if role == "treatment" and variable.levels:
        # With the control first, the treatment's edges have the sign of the contrast.
        levels = list(variable.levels)
        levels.insert(0, levels.pop(contrast.choose_control(variable)))
        variable = replace(variable, levels=levels)
    return variable


def convert_to_binary_factor(variable: Variable) -> Variable:
    """Return a binary variable coded 0 and 1, with its two values as levels."""
    levels = variable.levels or [to_plain_label(variable.low), to_plain_label(variable.high)]
    return replace(variable, low=0.0, high=1.0, levels=levels)


def _measure_range(name: str, values: Array) -> tuple[float, float]:
    if not len(values):
        raise InputError(f"{name!r} has no value in the rows used.", "Remove it.", column=name)
    low, high = float(values.min()), float(values.max())
    magnitude = max(abs(low), abs(high))
    if high - low <= _ROUNDING_TOLERANCE * magnitude:
        raise _build_constant_error(name)
    if not 1 / limits.MAX_MAGNITUDE < magnitude < limits.MAX_MAGNITUDE:
        raise InputError(
            f"{name!r} runs from {low:.3g} to {high:.3g}, which is too extreme to compute with.",
            f"Rescale it, or set a code for missing values to missing{format_hint('missing')}.",
            column=name,
        )
    return low, high


def _build_constant_error(name: str) -> InputError:
    return InputError(
        f"{name!r} is constant in the rows used.",
        "Remove it, or check the rows dropped.",
        column=name,
    )


def _check_levels(name: str, level_count: int, row_count: int) -> None:
    if level_count < 2:
        raise _build_constant_error(name)
    if level_count > limits.MAX_LEVELS or level_count > max(row_count / 2, 2):
        raise InputError(
            f"{name!r} has {level_count:,} different labels or more, like an identifier. A "
            f"factor may have {limits.MAX_LEVELS} levels, and one for every two rows.",
            f"Remove it, merge its levels, or name it as {format_arg('cluster')}.",
            column=name,
        )


def choose_knots(variable: Variable, values: Column, df: int) -> list[float]:
    """Return knots at evenly spaced quantiles, as R's `ns(x, df)` does."""
    if variable.levels:
        raise build_argument_error(
            "splines", f"names {variable.name!r}, which is categorical.", column=variable.name
        )
    values = np.asarray(values)[~np.isnan(values)]
    knots = np.quantile(values, np.linspace(0, 1, df + 1))
    if not np.diff(knots).all() or len(np.unique(values)) <= df:
        raise InputError(
            f"{variable.name!r} has too many tied values for a spline of {df} degrees of freedom.",
            f"Use fewer, or make it a factor{format_hint('factor')}.",
            argument="splines",
            column=variable.name,
        )
    return knots.tolist()


def warn_of_extrapolation(variable: Variable, values: Array, subject: str) -> None:
    """Warn of `values` outside the observed range."""
    outside = values[(values < variable.low) | (values > variable.high)]
    if len(outside):
        warn(
            f"{subject} sets {variable.name!r} to {outside[0]:.6g}, outside its observed range of "
            f"{variable.low:.6g} to {variable.high:.6g}. The effects there are extrapolated."
        )
