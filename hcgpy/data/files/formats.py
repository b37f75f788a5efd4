"""Choose a file's reader from its extension, and translate the readers' errors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from hcgpy.data.columns import normalize_text, require_columns
from hcgpy.data.files.delimited import COMPRESSION_CODECS, open_delimited
from hcgpy.data.files.reader import ColumnOptions, Dialect, TableReader
from hcgpy.data.files.typed_formats import READSTAT_READERS, open_parquet, open_rds, open_readstat
from hcgpy.data.files.workbooks import open_workbook
from hcgpy.data.missing_codes import normalize_label
from hcgpy.data.value_labels import VALUE_LABELS
from hcgpy.errors import InputError, format_values


class _FileFormat(NamedTuple):
    open: Callable[[Path, Sequence[str], Dialect], TableReader]
    options: tuple[str, ...]  # the fields of `Dialect` that apply


_DELIMITED = _FileFormat(open_delimited, ("decimal", "encoding", "skip"))
_WORKBOOK = _FileFormat(open_workbook, ("decimal", "sheet", "skip"))
_FORMATS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], _WORKBOOK),
    **dict.fromkeys(READSTAT_READERS, _FileFormat(open_readstat, ("encoding",))),
    **dict.fromkeys([".parquet", ".parq", ".pq"], _FileFormat(open_parquet, ())),
    ".rds": _FileFormat(open_rds, ("encoding",)),
}
_UNSUPPORTED_SUFFIXES = (".rdata", ".rda", ".json", ".feather", ".hcg")
_ARCHIVE_SUFFIXES = (".zip", ".xz", ".7z", ".tar")


def open_table(path: Path, selectors: Sequence[str], dialect: Dialect) -> TableReader:
    """Open a file. `selectors`, which are column names, ranges or patterns, locate its header."""
    suffix, inner_suffix = path.suffix.lower(), Path(path.stem).suffix.lower()
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise InputError(
            f"{suffix} files are not supported.", "Save the table as CSV, Parquet or .rds."
        )
    if suffix in _ARCHIVE_SUFFIXES or (suffix in COMPRESSION_CODECS and inner_suffix in _FORMATS):
        raise InputError(f"{inner_suffix}{suffix} files are not supported.", "Unpack it first.")
    file_format = _FORMATS.get(suffix, _DELIMITED)
    for option, value in vars(dialect).items():
        if value and option not in file_format.options:
            raise InputError(f"--{option} does not apply to a {suffix or 'text'} file.")
    try:
        "".encode(dialect.encoding or "utf-8")
    except LookupError as error:
        raise InputError(f"--encoding {dialect.encoding!r} is not a known encoding.") from error
    if not path.is_fifo():
        path.open("rb").close()  # An OSError explains a failure better than the libraries do.
    with _translate_errors(path, dialect):
        reader = file_format.open(path, selectors, dialect)

    def read_frame(columns: list[str], options: ColumnOptions) -> pd.DataFrame:
        require_columns(reader.names, columns)
        with _translate_errors(path, dialect):
            frame = reader.read(columns, options)
        for name in options.factors:
            frame[name] = frame[name].astype("category")
        for name, levels in options.levels.items():
            frame[name] = _to_ordered_factor(frame, name, [*levels, *options.na.get(name, [])])
        return frame

    return TableReader(reader.names, read_frame)


@contextmanager
def _translate_errors(path: Path, dialect: Dialect) -> Iterator[None]:
    """Convert the exceptions that each library raises for an unreadable file to `InputError`."""
    try:
        yield
    except InputError, MemoryError, ImportError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"{str(path)!r} is not valid {dialect.encoding or 'utf-8'} text.",
            "Save it as UTF-8, or pass its encoding, as in --encoding cp1252 or --encoding utf-16.",
        ) from error
    except pa.ArrowNotImplementedError as error:
        raise InputError(
            f"{str(path)!r} holds an unsupported data type: {error}.",
            "Save it again with only the model's columns, as plain numbers and text.",
        ) from error
    except Exception as error:
        raise InputError(
            f"{str(path)!r} is corrupt, or is not a {path.suffix or 'text'} file: {error}"
        ) from error


def _to_ordered_factor(frame: pd.DataFrame, name: str, levels: list[str]) -> pd.Categorical:
    """Convert a column to an ordered factor. Each of `levels` is a value or its value label."""
    factor = pd.Categorical(frame[name]).remove_unused_categories()
    labels = frame.attrs.get(VALUE_LABELS, {}).get(name, {})
    rank_by_key = {normalize_label(normalize_text(level)): k for k, level in enumerate(levels)}
    ranks = {
        value: rank_by_key.get(
            normalize_label(labels.get(value, value)), rank_by_key.get(normalize_label(value))
        )
        for value in factor.categories
        if normalize_label(value)
    }
    if unlisted := [labels.get(value, value) for value, rank in ranks.items() if rank is None]:
        raise InputError(
            f"{name!r} holds {format_values(unlisted)}, which --levels does not list.",
            "List every level, or declare a missing value with --na.",
            column=name,
        )
    return factor.set_categories(sorted(ranks, key=lambda value: ranks[value] or 0), ordered=True)
