"""The entry point: run a command, and report any exception as one line and an exit status."""

import os
import shlex
import sys
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from hcgpy.api import fit
from hcgpy.cli.export import export_fit, export_screen, use_headless_backend
from hcgpy.cli.fit_arguments import convert_contrast, read_fit_input
from hcgpy.cli.messages import CommandLineFormatter
from hcgpy.cli.output_directory import (
    check_report_option,
    check_save_path,
    stage_output_directory,
    warn_if_contains_data,
)
from hcgpy.cli.parser import parse_arguments
from hcgpy.cli.screen_arguments import get_refit_arguments, read_screen_input
from hcgpy.errors import HcgWarning, InputError
from hcgpy.fitted import Fit
from hcgpy.graph.table import to_list
from hcgpy.messages import use_formatter
from hcgpy.presentation.report.page import write_report
from hcgpy.screening.run import screen

EXIT_FAILURE, EXIT_INVALID_INPUT, EXIT_INTERRUPTED = 1, 2, 130


def main(argv: list[str] | None = None) -> int:
    """Run the command with `argv`, by default `sys.argv[1:]`, and return its exit status."""
    with warnings.catch_warnings(), use_formatter(CommandLineFormatter()):
        warnings.simplefilter("default", HcgWarning)
        warnings.showwarning = lambda message, *_, **__: _print_status(f"warning: {message}")
        try:
            _run_command(sys.argv[1:] if argv is None else argv)
        except KeyboardInterrupt:
            _print_status("interrupted.")
            return EXIT_INTERRUPTED
        except InputError as error:
            _print_status(f"error: {error}")
            return EXIT_INVALID_INPUT
        except OSError as error:
            prefix = f"{os.fspath(error.filename)!r}: " if error.filename else ""
            _print_status(f"error: {prefix}{error.strerror or error}.")
            return EXIT_FAILURE
        except MemoryError:
            _print_status("error: Out of memory. Use fewer rows or columns, or lower --n-boot.")
            return EXIT_FAILURE
        except Exception as error:
            _print_status(f"error: {type(error).__name__}: {error}. This is a bug in hcgpy.")
            return EXIT_FAILURE
    return 0


def _run_command(argv: list[str]) -> None:
    args = parse_arguments(argv)
    call = _format_call(argv, args)
    path, output_directory = args.pop("file"), args.pop("out", None)
    save_path, report_path = args.pop("save", None), args.pop("report", None)
    figure_format = args.pop("figures", "png")
    staging = stage_output_directory(output_directory, path) if output_directory else nullcontext()
    with staging as directory:
        if save_path is not None:
            check_save_path(save_path)
        if report_path is not None:
            check_report_option(report_path, save_path, output_directory)
        if args["command"] == "screen":
            result = _run_screen(path, args, directory, figure_format, save_path)
        else:
            result = _run_fit(path, args)
        if result is not None:
            _print_output(repr(result))
            if save_path is not None:
                result.save(save_path)
            if report_path is not None:
                use_headless_backend()
                write_report(result.summary().overview, report_path, call=call)
                _print_status(f"wrote the report to {str(report_path)!r}.")
            if directory is not None:
                export_fit(result, directory, figure_format)
        elif (save_path or report_path) and "no_fit" not in args:
            action = "save" if save_path else "report"
            _print_status(f"warning: There is no fit to {action}, as no mediator was selected.")
        file_count = 0 if directory is None else len(list(directory.iterdir()))
    if file_count:
        _print_status(f"wrote {file_count} files to {str(output_directory)!r}.")
        warn_if_contains_data(output_directory, [path, save_path, *args.get("mediator_file", ())])


def _format_call(argv: list[str], args: dict[str, Any]) -> str:
    """The command line for a report, without directories, which may identify a user or a project."""
    paths = {path for value in args.values() for path in to_list(value) if isinstance(path, Path)}

    def strip_directory(token: str) -> str:
        option, sign, value = token.partition("=") if token.startswith("--") else ("", "", token)
        return f"{option}{sign}{Path(value).name or '.'}" if Path(value) in paths else token

    return shlex.join(["hcgpy", *map(strip_directory, argv)])


def _run_fit(path: Path, args: dict[str, Any]) -> Fit:
    data, arguments = read_fit_input(path, args)
    arguments |= convert_contrast(args, data[args["treatment"]])
    return fit(data, **arguments, progress=sys.stderr.isatty())


def _run_screen(
    path: Path,
    args: dict[str, Any],
    directory: Path | None,
    figure_format: str,
    save_path: Path | None,
) -> Fit | None:
    """Print and export the screen, and return the fit of the selected mediators, if there is one."""
    data, arguments = read_screen_input(path, args)
    contrast, progress = convert_contrast(args, data[args["treatment"]]), sys.stderr.isatty()
    result = screen(data, **arguments | {"control": contrast["control"]}, progress=progress)
    _print_output(f"{result!r}\n")
    if directory is not None:
        export_screen(result, directory, figure_format)
    if "no_fit" in args and save_path is not None:
        result.save(save_path)
    if "no_fit" in args or not result.table()["selected"].any():
        return None
    return result.fit(**get_refit_arguments(args, result) | contrast, progress=progress)


def _print_output(text: str) -> None:
    """Print to stdout. Neither an encoding error nor a closed pipe prevents the later file writes."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_status(message: str) -> None:
    print("hcgpy:", " ".join(message.splitlines()), file=sys.stderr)
