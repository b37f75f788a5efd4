"""Display labels of variables, terms and profiles."""

import pandas as pd
import pytest

import hcgpy
from hcgpy.presentation.labels import Labels


@pytest.fixture(scope="module")
def labels(nhefs):
    rows = nhefs.assign(site=pd.cut(nhefs["wt71"], 2, labels=["north", "south"]).astype(str))
    rows.loc[rows.index[::3], "site"] = "west"
    texts = {"site": "Clinic", "sbp": "Pressure", "dbp": "Pressure"}
    fit = hcgpy.fit(
        rows,
        "qsmk",
        "sbp",
        ["wt82_71", "dbp"],
        ["age", "site"],
        labels=texts,
        form="linear",
        n_boot=0,
    )
    return Labels(fit._study.design)


def test_duplicate_labels_include_the_column_name(labels):
    assert labels.format_path("wt82_71 -> dbp") == "wt82_71 → Pressure (dbp)"
    assert labels.format_outcome_mean() == "the mean of Pressure (sbp)"


def test_format_column_labels_factor_levels_and_interactions(labels):
    assert labels.format_column("site[west]") == "Clinic [west]"
    assert labels.format_column("site[west]:qsmk") == "Clinic [west] × qsmk"
    assert labels.format_column("age:qsmk") == "age × qsmk"


def test_format_term_keeps_the_name_of_an_unlabeled_term(labels):
    terms = set(map(labels.format_term, labels.design.spec.terms))
    assert {"age:qsmk", "Clinic × qsmk"} <= terms


def test_format_profiles_keeps_each_column_type(labels):
    profiles = pd.DataFrame({"age": [30, 41], "wt82_71": [0.5, 1 / 3], "site": ["west", "north"]})
    assert labels.format_profiles(profiles)[1] == "age = 41, wt82_71 = 0.3333333, Clinic = north"
