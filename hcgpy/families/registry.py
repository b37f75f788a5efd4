"""The registry of families, and the choice of one for a column."""

from hcgpy.families.family import Family
from hcgpy.families.response import ResponseColumn

FAMILIES: dict[str, type[Family]] = {}


def register_family[F: type[Family]](family: F) -> F:
    """Register a family by its name, for the argument `families` and for saved fits."""
    FAMILIES[family.name] = family
    return family


def list_selectable_families() -> list[str]:
    """List the names that the argument `families` accepts."""
    return [name for name, family in FAMILIES.items() if family.is_selectable]


def select_family(column: ResponseColumn, requested_name: str | None) -> Family:
    """Return the family that the user requested for a column, or else the default for its type."""
    if "event" in column.auxiliary:
        name = "survival"
    elif requested_name and not FAMILIES[requested_name].has_levels:
        name = requested_name
    elif "offset" in column.auxiliary:
        name = "count"
    elif column.is_binary:
        name = "amount" if column.link == "identity" else "binary"
    elif column.level_counts:
        name = requested_name or ("ordinal" if column.is_ordered else "nominal")
    else:
        name = "amount"
    return FAMILIES[name].from_column(column)
