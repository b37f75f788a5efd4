"""Expand column selectors: names, ranges such as m1:m5, and glob patterns such as cg*."""

from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from hcgpy.errors import InputError, format_values

_SPECIAL_CHARACTERS = frozenset("*?[:")


def expand_selectors(
    selectors: Iterable[str], names: Sequence[str], excluded: Collection[str] = ()
) -> list[str]:
    """The columns among `names` that `selectors` match. Ranges and patterns skip the `excluded`.

    A selector that equals a column's name selects that column, whatever characters it contains.
    """
    indices = {name: k for k, name in enumerate(names)}
    columns: list[str] = []
    for selector in selectors:
        if selector in indices or _SPECIAL_CHARACTERS.isdisjoint(selector):
            columns.append(selector)
            continue
        matches = _match_columns(selector, names, indices)
        skipped = {*columns, *excluded}
        if not (selected := [name for name in matches if name and name not in skipped]):
            raise InputError(
                f"{selector!r} matches no column{' that has no other role' if matches else ''}.",
                f"The columns are {format_values(names, 12)}.",
            )
        columns += selected
    return columns


def _match_columns(selector: str, names: Sequence[str], indices: dict[str, int]) -> Sequence[str]:
    first, colon, last = selector.partition(":")
    if not (colon and first in indices and last in indices):
        return [name for name in names if fnmatchcase(name, selector)]
    if indices[first] > indices[last]:
        raise InputError(f"The range {selector!r} is reversed.", f"Write {last}:{first}.")
    return names[indices[first] : indices[last] + 1]
