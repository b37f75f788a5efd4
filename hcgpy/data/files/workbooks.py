"""Read a sheet of an Excel or OpenDocument workbook, with calamine."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from hcgpy.data.files.cells import convert_cells
from hcgpy.data.files.header import find_header
from hcgpy.data.files.reader import ColumnOptions, Dialect, TableReader
from hcgpy.errors import InputError, format_values


def open_workbook(path: Path, selectors: Sequence[str], dialect: Dialect) -> TableReader:
    """Open `dialect.sheet`, or else the sheet whose header matches the most of `selectors`."""
    from python_calamine import CalamineWorkbook

    workbook, mark = CalamineWorkbook.from_path(str(path)), dialect.decimal or "."
    sheet_names = workbook.sheet_names
    if dialect.sheet not in (None, *sheet_names):
        raise InputError(
            f"The workbook has no sheet {dialect.sheet!r}.", f"It has {format_values(sheet_names)}."
        )

    def format_cells(cells: list[Any]) -> list[str]:
        return [
            repr(cell).removesuffix(".0").replace(".", mark) if type(cell) is float else str(cell)
            for cell in cells
        ]

    sheets = {
        name: workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
        for name in ([dialect.sheet] if dialect.sheet else sheet_names)
    }
    headers = {name: find_header(map(format_cells, sheets[name]), selectors) for name in sheets}
    max_match_count = max(header.match_count for header in headers.values())
    best = [name for name, header in headers.items() if header.match_count == max_match_count]
    if max_match_count > 0 and len(best) > 1:
        raise InputError(
            f"The sheets {format_values(best)} each have the model's columns.",
            "Choose one with --sheet.",
        )
    header = headers[best[0]]
    header.check_position()

    def read_frame(columns: list[str], options: ColumnOptions) -> pd.DataFrame:
        index_by_name = {name: k for k, name in enumerate(header.names)}
        first_index = next(k for k, name in enumerate(header.names) if name)
        indices = [first_index, *(index_by_name[name] for name in columns)]
        skip_rows = header.row_number + dialect.skip
        rows = sheets[best[0]][skip_rows:]
        arrays = [pa.array(format_cells([row[k] for row in rows]), pa.string()) for k in indices]
        table = pa.table(arrays, ["", *columns])
        return convert_cells(table, skip_rows + 1, options, mark, bool(dialect.decimal))

    return TableReader(header.names, read_frame)
