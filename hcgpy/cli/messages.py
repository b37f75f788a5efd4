"""Format the arguments in messages as command-line options."""

import shlex
from typing import Any

from hcgpy.cli.parser import ALL_DEFAULTS
from hcgpy.graph.table import to_list
from hcgpy.messages import MessageFormatter


class CommandLineFormatter(MessageFormatter):
    """Formats the parts of a message in command-line syntax."""

    def format_arg(self, name: str) -> str:
        is_option = name in ALL_DEFAULTS or name in ("factors", "levels")
        return "--" + name.replace("_", "-") if is_option else super().format_arg(name)

    def format_setting(self, name: str, value: Any) -> str:
        if name == "center":
            return "the default, without --no-center" if value else "--no-center"
        if isinstance(value, dict):
            value = [f"{k}={','.join(map(str, to_list(v)))}" for k, v in value.items()]
        if isinstance(value, list):
            value = shlex.join(value)
        if name in ALL_DEFAULTS:
            return f"{self.format_arg(name)} {value}"
        return super().format_setting(name, value)

    def format_method(self, name: str) -> str:
        equivalents = {"screen": "`hcgpy screen`", "table": "screen.csv in --out", "fit": "The fit"}
        return equivalents.get(name) or super().format_method(name)

    def format_hint(self, task: str) -> str:
        options = {"factor": "--factors", "order": "--levels", "missing": "--na"}
        return f" ({options[task]})"
