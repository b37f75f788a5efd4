"""Limits on the size of inputs. Each is checked before memory is allocated."""

from hcgpy.errors import InputError, check_integer

MAX_MEDIATORS = 500
MAX_MEDIATORS_G_COMPUTATION = 100
MAX_MEDIATORS_NONIDENTITY_LINK = 20  # if any mediator has a non-identity link
MAX_COLUMNS = 1_000
MAX_COLUMNS_DASK = 120
MAX_LEVELS = 100
MAX_RESPONSE_LEVELS = 20  # of an ordinal or nominal mediator or outcome
MAX_DATA_SETS = 200  # completed data sets of a multiple imputation
MAX_SPLINE_DF = 20
MAX_MAGNITUDE = 1e60  # of a column, so that the square of a product of two stays finite
MAX_RESAMPLES = 100_000
MAX_STORED_NUMBERS = 500_000_000
MAX_TABLE_ROWS = 25_000_000
MAX_SIMULATED_ROWS = 20_000_000_000
MAX_SIMULATED_VALUES = 1_000_000_000
MAX_PATHS = 10_000
MAX_SUBGROUPS = 100
MAX_SEED = 2**31 - 1  # the largest integer of R
MAX_SCREENED_MEDIATORS = 5_000_000
MAX_SCREENED_ROWS = 100_000
MAX_SCREENED_TERMS = 50  # the columns of the treatment and of its interactions with moderators
MAX_HIDDEN_FACTORS = 50


def check_size(count: int, limit: int, description: str, remedy: str) -> None:
    """Raise if `count` exceeds `limit`. `description` is a plural noun phrase for what is counted."""
    if count > limit:
        raise InputError(f"{count:,} {description} exceed the limit of {limit:,}.", remedy)


def check_seed(seed: object) -> int | None:
    """Validate that `seed` is None or an integer that R can represent, and return it."""
    return None if seed is None else check_integer("seed", seed, 0, MAX_SEED)
