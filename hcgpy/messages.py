"""Format the arguments, methods and values in messages in the syntax of the calling interface.

Python syntax is the default. R and the command line each activate their own `MessageFormatter`
while they call the core. Each `format_*` function calls the active formatter's method of that name.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


class MessageFormatter:
    """Formats the parts of a message in Python syntax."""

    def format_arg(self, name: str) -> str:
        """The name of an argument, such as `n_boot`."""
        return f"`{name}`"

    def format_setting(self, name: str, value: Any) -> str:
        """An argument with its value, as the user would type it."""
        return f'{name}="{value}"' if isinstance(value, str) else f"{name}={value!r}"

    def format_method(self, name: str) -> str:
        """The name of a method of a fit or a graph, such as `effects`."""
        return f"`{name}`"

    def format_value(self, value: Any) -> str:
        """A value that the user passed."""
        return repr(value)

    def format_type(self, value: Any) -> str:
        """The type of a value that the user passed."""
        return type(value).__name__

    def format_row(self, position: int, label: str) -> str:
        """A row of the data, given its zero-based position and its label in a pandas index."""
        return f"row {label}"

    def format_hint(self, task: str) -> str:
        """A suffix that names the option for `task`: "factor", "order" or "missing"."""
        return ""


_PYTHON_FORMATTER = MessageFormatter()
_active_formatter = ContextVar("message_formatter", default=_PYTHON_FORMATTER)
_omits_confidential_text = ContextVar("omits_confidential_text", default=False)


@contextmanager
def use_formatter(formatter: MessageFormatter) -> Iterator[None]:
    """Activate `formatter` within a block."""
    with _active_formatter.set(formatter):
        yield


@contextmanager
def omit_confidential_text() -> Iterator[None]:
    """Make `format_confidential` return nothing within a block, which builds a shared output."""
    with _omits_confidential_text.set(True):
        yield


def format_confidential(text: str) -> str:
    """A part of a message that gives a row's value or a small count, and is for the analyst alone."""
    return "" if _omits_confidential_text.get() else text


def get_formatter() -> MessageFormatter:
    """The active formatter."""
    return _active_formatter.get()


def format_arg(name: str) -> str:
    return get_formatter().format_arg(name)


def format_setting(name: str, value: Any) -> str:
    return get_formatter().format_setting(name, value)


def format_method(name: str) -> str:
    return get_formatter().format_method(name)


def format_value(value: Any) -> str:
    return get_formatter().format_value(value)


def format_type(value: Any) -> str:
    return get_formatter().format_type(value)


def format_row(position: int, label: str) -> str:
    return get_formatter().format_row(position, label)


def format_hint(task: str) -> str:
    return get_formatter().format_hint(task)
