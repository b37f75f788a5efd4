"""No number in a shared output reveals an individual's value, by itself or with others.

Each test changes that value and compares all the numbers. It also shows that the analyst's own
tables do reveal the value, so the comparison could have detected a leak.
"""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from example_fits import fit_study
from shared_outputs import collect_shared_outputs, find_changes

ROW_COUNT = 400
ROLES = {"mediators": ["m"], "moderators": ["x"], "covariates": ["w"], "n_boot": 40}
RARE = "zzyzx"

pytestmark = pytest.mark.filterwarnings("ignore::hcgpy.HcgWarning")


def simulate_rows(seed):
    """Simulate strong effects, so that the same edges are selected whatever row 0 holds."""
    rng, n = np.random.default_rng(seed), ROW_COUNT
    a, x, w = np.arange(n) % 2, rng.normal(size=n), rng.normal(size=n)
    group = rng.choice(["north", "south"], n // 2, p=[0.4, 0.6]).repeat(2)
    m = a * (2 + x / 2 + (group == "south")) + w + rng.normal(size=n)
    y = 2 * a + m / 2 + w + rng.normal(size=n)
    columns = {"a": a, "x": x, "w": w, "m": m, "y": y, "group": group}
    return pd.DataFrame(columns).assign(
        arm=np.where(a, "drug", "control"),
        dose=a + rng.normal(size=n),
        weight=rng.uniform(1, 2, n),
        grade=np.where(m + rng.logistic(size=n) > 1, "high", "low"),
        kind=np.take(["p", "q", "r"], np.digitize(2 * a + m + 2 * rng.logistic(size=n), [-1, 2])),
    )


def set_rare_level(data, column, rows):
    return data.assign(**{column: data[column].mask(data.index.isin(rows), RARE)})


def set_value(data, column, value):
    return data.assign(**{column: data[column].mask(data.index == 0, value)})


def collect_own_tables(fit, **tables):
    tables |= {
        "effects": fit.effects()[["effect", "estimate"]],
        "edges": fit.edges()[["source", "target", "weight"]],
    }
    return {name: table.to_csv(index=False) for name, table in tables.items()}


# The column with the rare level, its rows, the column to be read, and the fit's arguments.
SMALL_LEVELS = {
    "moderator": ("group", [0, 1], "y", {"moderators": ["group"]}),
    "cell": ("group", [0, 2, *range(1, 30, 2)], "y", {"moderators": ["group"]}),
    "reference level": ("group", [0, 1, 2], "m", {"moderators": ["group"], "center": False}),
    "covariate": ("group", [0], "y", {"covariates": ["group", "w"], "moderators": []}),
    "arm": ("arm", [0, 1, 2], "y", {"treatment": "arm", "moderators": []}),
    "mediator": ("grade", [0, 1], "y", {"mediators": ["grade"], "moderators": []}),
    "outcome": ("kind", [0, 1], "w", {"outcome": "kind", "moderators": []}),
}


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "role"), list(enumerate(SMALL_LEVELS)))
def test_no_shared_number_follows_a_value_in_a_small_level(seed, role):
    column, rows, secret, arguments = SMALL_LEVELS[role]
    data = set_rare_level(simulate_rows(seed), column, rows)
    if role == "reference level":
        data[column] = pd.Categorical(data[column], [RARE, "north", "south"])
    fits = [fit_study(set_value(data, secret, value), **ROLES | arguments) for value in (-4.5, 4.5)]
    # The change of 9 moves the mean of a level of three by 3.
    assert find_changes(*map(collect_own_tables, fits), absolute=1)
    outputs = list(map(collect_shared_outputs, fits))
    changes = find_changes(*outputs, absolute=1)
    assert [change for change in changes if "of # resamples" not in change[0][1]] == []
    assert "effects.csv" in outputs[0] and "withheld" in outputs[0]["summary.txt"]
    assert role == "cell" or [name for name, text in outputs[0].items() if RARE in text] == []


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize(
    "arguments",
    [
        {"treatment": "flag", "moderators": []},
        {"treatment": "flag", "moderators": [], "control": 1},
        {"mediators": ["flag", "m"], "link": "identity"},
        {"outcome": "flag", "link": "identity"},
    ],
    ids=["treated", "control", "mediator", "outcome"],
)
def test_nothing_is_shared_if_a_binary_variable_on_the_path_is_rare(arguments, size):
    data = simulate_rows(size).assign(flag=lambda rows: 1 * (rows.index < size))
    fits = [fit_study(set_value(data, "y", value), **ROLES | arguments) for value in (-4.5, 4.5)]
    outputs = list(map(collect_shared_outputs, fits))
    assert outputs[0] == outputs[1] and set(outputs[0]) == {"summary.txt", "report.html"}
    assert all("Every estimate is withheld" in text for text in outputs[0].values())


def reflect_cell_means(data, is_pooled):
    """Reflect each level's means about those of the pooled levels in its arm.

    The pool keeps its means and covariances, while the levels in it get other effects.
    """
    pool, columns = data[is_pooled], ["m", "y"]
    cell_means, pool_means = (
        pool.groupby(by)[columns].transform("mean") for by in (["a", "group"], "a")
    )
    return data.assign(**data[columns].sub(2 * (cell_means - pool_means), fill_value=0))


@pytest.mark.parametrize("cell_size", [1, 3])
def test_small_cell_cannot_be_recovered_by_differencing(cell_size):
    """Two data sets with other values in the cell give the same outputs, so no formula tells them apart."""
    data = set_rare_level(simulate_rows(cell_size), "group", range(2 * cell_size))
    is_rare = data["group"] == RARE
    data.loc[is_rare & (data["a"] == 1), ["m", "y"]] += [3, 6]
    twin = reflect_cell_means(data, data["group"] != "south")
    arguments = {"moderators": ["group"], "covariates": [], "n_boot": 0}
    arguments["required"] = [("group:a", "m"), ("group:a", "y"), ("group", "m"), ("group", "y")]
    fits = [fit_study(rows, **ROLES | arguments) for rows in (data, twin)]

    def recover_effect(fit):
        effects = fit.effects({"group": ["north", "south"]}, effect="HTE")["estimate"]
        shares = data["group"].value_counts(normalize=True)
        remainder = (
            fit.effects(effect="HTE")["estimate"].item()
            - effects @ shares[["north", "south"]].values
        )
        return remainder / shares[RARE]

    cell_means = data[is_rare].groupby("a")["y"].mean()
    assert recover_effect(fits[0]) == pytest.approx(cell_means[1] - cell_means[0])
    assert abs(recover_effect(fits[0]) - recover_effect(fits[1])) > 5
    outputs = list(map(collect_shared_outputs, fits))
    assert find_changes(*outputs, absolute=1e-8) == []
    assert "south" in outputs[0]["effects-by-group.csv"]


@pytest.mark.parametrize(
    ("column", "arguments", "is_dask", "has_results"),
    [
        ("w", {"moderators": []}, True, True),
        ("x", {}, False, False),
        ("dose", {"treatment": "dose"}, False, False),
        ("m", {}, False, False),
        ("y", {}, True, False),
        ("weight", {"weights": "weight"}, True, False),
    ],
    ids=["covariate", "moderator", "treatment", "mediator", "outcome", "weight"],
)
def test_no_shared_number_scales_with_an_extreme_value(column, arguments, is_dask, has_results):
    value, outputs = (1000.0 if column == "weight" else 432_150.0), []
    for factor in (1, 2):
        data = set_value(simulate_rows(7), column, factor * value)
        fit = fit_study(dd.from_pandas(data, 3) if is_dask else data, **ROLES | arguments)
        outputs.append((collect_own_tables(fit), collect_shared_outputs(fit)))
    own, shared = zip(*outputs, strict=True)
    # A number that is proportional to the value doubles, and a slope in it halves.
    assert find_changes(*own, absolute=1e-12, relative=0.2)
    assert find_changes(*shared, absolute=1e-12, relative=0.2) == []
    assert ("effects.csv" in shared[0]) == has_results


@pytest.mark.slow
def test_no_shared_range_or_knot_follows_the_largest_value():
    fits = [
        fit_study(set_value(simulate_rows(8), "x", value), **ROLES, splines={"x": 2})
        for value in (4.321, 5.678)
    ]
    own = [
        collect_own_tables(fit, regions=fit.regions("x"), slopes=fit.heterogeneity())
        for fit in fits
    ]
    assert {key[0] for key, *_ in find_changes(*own, absolute=1)} >= {"regions", "slopes"}
    assert find_changes(*map(collect_shared_outputs, fits), absolute=1) == []
