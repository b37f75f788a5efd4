"""Read delimited text: detect the delimiter and the header, and parse the rows with Arrow."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from hcgpy.data.files.cells import convert_cells, infer_decimal_mark
from hcgpy.data.files.header import SAMPLE_ROW_COUNT, find_header
from hcgpy.data.files.reader import ColumnOptions, Dialect, TableReader
from hcgpy.data.missing_codes import MISSING_MARKERS
from hcgpy.errors import InputError

COMPRESSION_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_NULL_VALUES = ["", "NaN", *MISSING_MARKERS, *map(str.upper, MISSING_MARKERS)]
_UNKNOWN_DECIMAL_MARK = "\x01"  # With it, Arrow reads any cell with a point or a comma as text.
_ESCAPED_QUOTE = re.compile(rb'\\"(?![,;\t|\r\n]|$)')  # as R writes it, and not a quoted C:\
_DECIMAL_NUMBER = re.compile(r"-?\d*[.,]\d+")
_MAX_BLOCK_BYTES = 2**30  # of a cell, or of an Arrow block, whose size is a 32-bit integer
# Arrow has an overhead for each column of each block, so a wide file gets larger blocks.
_MIN_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN = 2**20, 1000
# Detection reads only a sample, so that its cost does not grow with the file.
_ENCODING_SAMPLE_BYTES, _QUOTING_SAMPLE_BYTES, _SAMPLE_COLUMN_COUNT = 1000, 100_000, 50
# Up to one short row in this many has more likely lost a cell than omitted trailing empty ones.
_ROWS_PER_TRUNCATED_ROW = 100


def open_delimited(path: Path, selectors: Sequence[str], dialect: Dialect) -> TableReader:
    """Open a text file, with the delimiter whose header matches the most of `selectors`."""
    data = _read_utf8(path, dialect.encoding)
    csv.field_size_limit(_MAX_BLOCK_BYTES)
    headers = {d: find_header(_iterate_rows(data, d), selectors) for d in ",;\t|"}
    scores = {d: (h.match_count, -h.row_number, len(h.names)) for d, h in headers.items()}
    delimiter = max(scores, key=scores.__getitem__)
    header = headers[delimiter]
    header.check_position()
    if len(header.names) == 1:
        raise InputError("The file seems to have one column.", "Use commas, semicolons or tabs.")
    skip_rows = header.row_number + dialect.skip
    rows = _iterate_rows(data, delimiter)
    list(islice(rows, skip_rows))
    skip_lines = rows.line_num  # A quoted cell may span lines.
    first_line = next(islice(_iterate_lines(data), skip_lines, None), "")
    sample_rows = [row for row in islice(rows, SAMPLE_ROW_COUNT) if "".join(row).strip()]
    names = _pad_header(header.names, sample_rows, first_line, delimiter, selectors)

    def read_frame(columns: list[str], options: ColumnOptions) -> pd.DataFrame:
        index_by_name = {name: k for k, name in enumerate(names)}
        indices = [index_by_name[name] for name in columns]
        sampled = indices[:_SAMPLE_COLUMN_COUNT]
        cells = [row[k] for row in sample_rows for k in sampled if k < len(row)]
        # 1.234 has a decimal point, unless semicolons suggest a locale where it separates thousands.
        has_points = delimiter != ";" and any(re.search(r"\d\.\d", cell) for cell in cells)
        mark = dialect.decimal or infer_decimal_mark(cells) or ("." if has_points else None)
        keys = [str(k) for k in (0, *indices)]
        convert_options = ConvertOptions(
            include_columns=list(dict.fromkeys(keys)),
            column_types={str(k): pa.string() for k in indices if options.is_categorical(names[k])},
            null_values=_NULL_VALUES,
            decimal_point=mark or _UNKNOWN_DECIMAL_MARK,
        )
        table = _parse_table(data, delimiter, names, skip_rows, skip_lines, convert_options)
        table = pa.table([table[key] for key in keys], ["", *columns])
        return convert_cells(table, skip_rows + 1, options, mark, bool(dialect.decimal))

    return TableReader(names, read_frame)


def _read_utf8(path: Path, encoding: str | None) -> bytes:
    """The decompressed file in UTF-8, with backslash-escaped quotes replaced by doubled ones."""
    codec = COMPRESSION_CODECS.get(path.suffix.lower())
    data = pa.input_stream(path, codec).read() if codec else path.read_bytes()
    if encoding:
        data = data.decode(encoding).encode()
    if b"\0" in data[:_ENCODING_SAMPLE_BYTES]:  # UTF-16 without a byte order mark, or binary data
        raise UnicodeError
    if b"\\" in data and _ESCAPED_QUOTE.search(data):
        data = data.replace(b'\\"', b'""')
    return data


def _iterate_lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline="")


def _iterate_rows(data: bytes, delimiter: str, strict: bool = False) -> Any:
    lines = _iterate_lines(data)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _pad_header(
    names: list[str], rows: list[list[str]], line: str, delimiter: str, selectors: Sequence[str]
) -> list[str]:
    """Add empty names if `rows` are longer than the header. `line` is the first row, unparsed.

    Such rows start with the row names that R writes, or end with delimiters.
    """
    extra_count = min(map(len, rows), default=0) - len(names)
    if extra_count < 1:
        return names
    first_cells = [row[0] for row in rows]
    has_empty_end = not any("".join(row[len(names) :]).strip() for row in rows)
    has_duplicates = len(set(first_cells)) < len(first_cells)
    if extra_count > 1 or has_duplicates or any(map(_DECIMAL_NUMBER.fullmatch, first_cells)):
        return names + [""] * extra_count if has_empty_end else names
    is_partly_quoted = line.startswith('"') and line.count('"') < 2 * len(names)
    is_numbered = names[0] in selectors and first_cells == [str(k + 1) for k in range(len(rows))]
    if is_partly_quoted or is_numbered or (delimiter != "," and not has_empty_end):
        return ["", *names]
    raise InputError(
        "Each row has one cell more than the header: a row name, or an empty last cell.",
        "Add a name for that column to the header, and quote any cell that contains a comma.",
    )


def _parse_table(
    data: bytes,
    delimiter: str,
    names: list[str],
    skip_rows: int,
    skip_lines: int,
    convert_options: ConvertOptions,
) -> pa.Table:
    """Parse with Arrow directly if the text is regular, and otherwise after normalizing it.

    Arrow rejects short rows, misreads a space before a quote, and merges rows after an unclosed quote.
    """
    keys = list(map(str, range(len(names))))

    def parse_text(text: bytes, skip: int, block_size: int, is_multiline: bool) -> pa.Table:
        read_options = ReadOptions(column_names=keys, skip_rows=skip, block_size=block_size)
        parse_options = ParseOptions(
            delimiter=delimiter, ignore_empty_lines=False, newlines_in_values=is_multiline
        )
        return read_csv(pa.py_buffer(text), read_options, parse_options, convert_options)

    with suppress(pa.ArrowInvalid):
        block_size = min(_MIN_BLOCK_BYTES + _BLOCK_BYTES_PER_COLUMN * len(names), _MAX_BLOCK_BYTES)
        table = parse_text(data, skip_lines, block_size, is_multiline=False)
        line_count = 1 + np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n"))
        is_valid = line_count == skip_lines + len(table) and pa.binary() not in table.schema.types
        if is_valid and f'{delimiter} "'.encode() not in data[:_QUOTING_SAMPLE_BYTES]:
            return table
    normalized = _normalize_rows(data, delimiter, names, skip_rows)
    return parse_text(normalized, skip_rows, _MAX_BLOCK_BYTES, is_multiline=True)


def _normalize_rows(data: bytes, delimiter: str, names: list[str], skip_rows: int) -> bytes:
    """Rewrite the text with standard quoting, and pad rows that omit trailing empty cells."""
    output = io.StringIO()
    writer, column_count = csv.writer(output, delimiter=delimiter), len(names)
    last_index = max(k for k, name in enumerate(names) if name)
    short_rows, is_last_column_complete, row_number = [], True, 0
    try:
        for row_number, row in enumerate(_iterate_rows(data, delimiter, strict=True), 1):
            if row_number <= skip_rows or not "".join(row).strip():
                row = []
            elif len(row) > column_count:
                raise _make_row_length_error(row_number, len(row), column_count)
            elif len(row) <= last_index:
                short_rows.append((row_number, len(row)))
            elif not row[last_index]:
                is_last_column_complete = False
            writer.writerow(row + [""] * (column_count - len(row)))
    except csv.Error as error:
        raise InputError(
            f"Row {row_number + 1} cannot be parsed ({error}).",
            "Close its quotation marks, and double any inside a cell.",
        ) from error
    max_truncated_count = max(1, row_number // _ROWS_PER_TRUNCATED_ROW)
    if is_last_column_complete and 0 < len(short_rows) <= max_truncated_count:
        raise _make_row_length_error(*short_rows[0], column_count)
    return output.getvalue().encode()


def _make_row_length_error(row_number: int, cell_count: int, column_count: int) -> InputError:
    noun = "cells" if cell_count > 1 else "cell"
    return InputError(
        f"Row {row_number} has {cell_count} {noun}, but the header has {column_count}.",
        "Give every row one cell for each column, remove notes, and quote any cell that contains "
        "the delimiter or a decimal comma.",
    )
