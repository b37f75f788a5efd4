"""The validation of the arguments of `fit`. Each error precedes any fitting."""

import numpy as np
import pandas as pd
import pytest
from example_data import fit_trial
from pandas.testing import assert_frame_equal

from hcgpy import InputError


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"na": -99}, "`na` must give the codes for a missing value by column name"),
        ({"na": {"agee": 9}}, "`na` names 'agee', which is not in the model. Did you mean 'age'"),
        ({"na": {"age": [None]}}, "takes numbers and text"),
        ({"literal": "site"}, "`literal` names 'site'"),
        ({"labels": ["Age"]}, "`labels` must give a label"),
        ({"labels": {"age": 3}}, "needs text for 'age'"),
        ({"families": {"age": "count"}}, r"only 'amount' .* is allowed"),
    ],
)
def test_fit_rejects_invalid_column_options(trial, options, message):
    with pytest.raises(InputError, match=message):
        fit_trial(trial, **options)


@pytest.mark.parametrize("container", [tuple, np.array, pd.Index, pd.Series, set, iter])
def test_column_names_accept_any_iterable(trial, container):
    assert_frame_equal(
        fit_trial(trial, mediators=container(["m1", "m2", "m3"])).effects(),
        fit_trial(trial).effects(),
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treatment": ["a", "z"]}, "`treatment` takes one column name"),
        ({"outcome": None}, "`outcome` takes one column name"),
        ({"mediators": [0, 1]}, "column names as text"),
        ({"mediators": []}, "`mediators` is empty"),
        ({"mediators": {"m1": 1}}, "must be a list"),
        ({"mediators": ["m1", "M2"]}, "no column 'M2'. Did you mean 'm2'"),
        ({"mediators": ["m1", "m1"]}, "'m1' is listed twice"),
        ({"covariates": "age"}, "'age' is listed as moderator and as covariate"),
        ({"outcome": "a"}, "'a' is listed as treatment and as outcome"),
        ({"weights": "z"}, "'z' is listed as covariate and as `weights`"),
        ({"cluster": "a"}, "as `cluster`"),
        ({"weights": "site", "cluster": "site"}, "as `weights` and as `cluster`"),
        ({"weights": "site"}, "weights 'site' must be non-negative numbers"),
        ({"weights": "z", "covariates": []}, "non-negative"),
        ({"cluster": "site"}, "has 3 clusters"),
        *(
            ({name: value}, f"`{name}` must be one of")
            for name in ("noise", "solver", "debias", "link", "missing", "interactions")
            for value in ("other", "", False)
        ),
        *(({"n_boot": n}, "`n_boot` must be an integer") for n in (2.5, -1, True, "9", 10**9)),
        *(({"n_boot": n}, "needs at least 39") for n in (1, 5, 38)),
        *(({"seed": seed}, "`seed` must be") for seed in (-1, 2**31, 0.5, np.nan)),
        *(({"n_jobs": jobs}, "`n_jobs` must be") for jobs in (0, -2, 1.5)),
        *(({"center": value}, "True or False") for value in ("no", None, pd.NA, np.ones(2))),
        ({"progress": 2}, "True or False"),
        ({"splines": ["age"]}, "degrees of freedom by column"),
        ({"splines": {"age": 1}}, "from 2 to 20"),
        ({"splines": {"y": 3}}, "`splines` names 'y'"),
        ({"splines": {"site": 3}}, "`splines` names 'site'"),
        ({"splines": {"a": 3}}, "'a', which is categorical"),
        ({"interactions": "moderator:mediator", "moderators": []}, "no moderator"),
        ({"link": "probit"}, "needs a binary"),
        ({"solver": "continuous", "noise": "any"}, 'cannot be combined with noise="any"'),
        ({"missing": "ml", "interactions": "treatment:mediator"}, "with `interactions`"),
        ({"missing": "ml", "splines": {"m1": 3}}, "with `splines` on a mediator"),
        ({"missing": "ml", "forbidden": ("a", "y")}, "with `forbidden`"),
        ({"missing": "ml", "noise": "nongaussian"}, "with noise"),
        ({"missing": "ml", "debias": "refit"}, "with debias"),
        ({"order": {"m1", "m2"}}, "must be a list"),
        ({"order": ["m1", "y"]}, "'y', which is not a mediator"),
        ({"order": ["m1", ["m2", "m1"]]}, "'m1' twice"),
        ({"required": [("m1", "m2", "m3")]}, "pairs"),
        ({"required": [{"m1", "m2"}]}, "must be a list"),
        ({"required": {"m1", "m2"}}, "must be a list"),
        ({"forbidden": [("m1", "site")]}, "'site', which is not in the model"),
        *(
            ({"required": [edge]}, "contradicts the roles")
            for edge in [("y", "m1"), ("m1", "a"), ("a", "age"), ("m1", "m1"), ("z", "age:a")]
        ),
        ({"required": ("m1", "y"), "forbidden": ("m1", "y")}, "also forbidden"),
        ({"required": ("age:a", "y"), "forbidden": ("a", "y")}, "also forbidden"),
        ({"required": [("m1", "m2"), ("m2", "m3"), ("m3", "m1")]}, "in a cycle"),
        ({"required": ("m2", "m1"), "order": ["m1", "m2"]}, "in a cycle"),
    ],
)
@pytest.mark.usefixtures("no_fitting")
def test_fit_rejects_invalid_arguments(trial, options, message):
    with pytest.raises(InputError, match=message):
        fit_trial(trial, **options)


@pytest.mark.usefixtures("no_fitting")
def test_fit_rejects_unknown_argument(trial):
    with pytest.raises(TypeError, match="nboot"):
        fit_trial(trial, nboot=100)


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ("y", {"missing": "ml"}, "with the binary outcome 'y'"),
        ("y", {"debias": "lasso"}, "with the binary outcome 'y'"),
        ("m1", {"noise": "equal"}, "with the binary mediator 'm1'"),
        ("m1", {"solver": "continuous"}, 'solver="continuous" cannot'),
        ("z", {"splines": {"z": 3}}, "too many tied values"),
    ],
)
@pytest.mark.usefixtures("no_fitting")
def test_fit_rejects_options_incompatible_with_binary_column(trial, column, options, message):
    with pytest.raises(InputError, match=message):
        fit_trial(trial.assign(**{column: (trial[column] > 1).astype(int)}), **options)
