"""The `hcgpy` command."""

from hcgpy.cli.command import main

__all__ = ["main"]
