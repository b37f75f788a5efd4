"""The package's exception and warning, and the validation of scalar arguments."""

import contextlib
import difflib
import functools
import numbers
import os
import warnings
from collections.abc import Collection, Iterable
from typing import Any

from hcgpy.messages import format_arg, format_value

# Decorators such as `contextmanager` and `cached_property` put their frames among the package's.
_INTERNAL_FILE_PREFIXES = (
    os.path.dirname(__file__) + os.sep,
    contextlib.__file__,
    functools.__file__,
)


class InputError(ValueError):
    """The data or an argument is invalid. The message gives the cause, then the remedy.

    Attributes
    ----------
    cause, mend
        The two parts of the message. `mend`, the remedy, may be empty.
    argument, column
        The name of the invalid argument and of the invalid column, or ``None``.
    """

    def __init__(
        self, cause: str, mend: str = "", *, argument: str | None = None, column: str | None = None
    ) -> None:
        super().__init__(f"{cause} {mend}".strip())
        self.cause = cause
        self.mend = mend
        self.argument = argument
        self.column = column


class HcgWarning(UserWarning):
    """The result is usable, but the data or the model need attention."""


def build_argument_error(
    name: str, problem: str, mend: str = "", *, column: str | None = None
) -> InputError:
    """Build the error of the argument `name`, whose cause is that name followed by `problem`."""
    return InputError(f"{format_arg(name)} {problem}", mend, argument=name, column=column)


def warn(message: str) -> None:
    """Issue an `HcgWarning` that is attributed to the line that called the package."""
    warnings.warn(message, HcgWarning, stacklevel=2, skip_file_prefixes=_INTERNAL_FILE_PREFIXES)


def format_values(values: Iterable[Any], max_count: int = 8) -> str:
    """Format values for a message, truncating the list after `max_count`."""
    formatted = [format_value(value) for value in values]
    suffix = f" and {len(formatted) - max_count} more" if len(formatted) > max_count else ""
    return ", ".join(formatted[:max_count]) + suffix if formatted else "none"


def suggest_name(name: Any, candidates: Iterable[Any]) -> str:
    """A sentence that suggests the candidate closest to `name`, or "" if none is close."""
    by_key = {str(candidate).casefold(): candidate for candidate in candidates}
    matches = difflib.get_close_matches(str(name).casefold(), by_key, n=1)
    return f" Did you mean {by_key[matches[0]]!r}?" if matches else ""


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Validate that the argument `name` is one of `choices`, and return its `value`."""
    if not isinstance(value, str) or value not in choices:
        raise build_argument_error(
            name, f"must be one of {format_values(choices)}, not {format_value(value)}."
        )
    return value


def check_integer(name: str, value: Any, low: int, high: int) -> int:
    """Validate that the argument `name` is an integer from `low` to `high`, and return it."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and value == int(value)):
        raise build_argument_error(
            name, f"must be an integer from {low:,} to {high:,}, not {format_value(value)}."
        )
    return int(value)
