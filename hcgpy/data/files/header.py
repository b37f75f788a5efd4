"""Detect a table's header row from the column names that the model uses."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from hcgpy.data.columns import normalize_text
from hcgpy.errors import InputError, warn

# The rows searched for the header, and those sampled below it. Titles and notes are far shorter.
SAMPLE_ROW_COUNT = 100


class Header(NamedTuple):
    """A candidate header row."""

    match_count: int
    row_number: int  # from 1
    names: list[str]
    has_preamble: bool

    def check_position(self) -> None:
        """Raise if the file has no row, and warn if non-empty rows precede the header."""
        if not self.names:
            raise InputError("The file is empty.")
        if self.has_preamble:
            warn(f"The header is in row {self.row_number}. The rows above it were skipped.")


def find_header(rows: Iterable[Sequence[str]], selectors: Sequence[str]) -> Header:
    """The first row with the most matches to the column names and range endpoints in `selectors`."""
    names = {normalize_text(name): name for item in selectors for name in (item, *item.split(":"))}
    expected = {name.casefold() for name in names}
    best, has_preamble = Header(-1, 0, [], False), False
    for row_number, row in enumerate(islice(rows, SAMPLE_ROW_COUNT), 1):
        cells = [c.strip() if c.isascii() and "  " not in c else normalize_text(c) for c in row]
        match_count = len(expected.intersection(map(str.casefold, cells)))
        if any(cells) and match_count > best.match_count:
            best = Header(match_count, row_number, [names.get(c, c) for c in cells], has_preamble)
        has_preamble |= any(cells) and not cells[0].startswith("sep=")
    return best
