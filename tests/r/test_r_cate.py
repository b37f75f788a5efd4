"""R's CATE predictions, calibration, subgroups and policies equal Python's."""

import numpy as np
import pandas as pd
import pytest

import hcgpy

ROLES = {"moderators": ["x", "flag"], "n_boot": 99, "seed": 3}


@pytest.fixture(scope="module")
def data_and_fit(r):
    r.run(
        """
        set.seed(1)
        participants <- data.frame(x = rnorm(800), flag = runif(800) < 0.5, a = rbinom(800, 1, 0.5))
        participants$m <- 2 * (participants$x > 0) * participants$a + rnorm(800)
        participants$y <- participants$m + rnorm(800)
        """
    )
    r.run(f"cate_fit <- hcg(participants, 'a', 'y', 'm', {r.format_arguments(ROLES)})")
    data = r("participants").astype({"flag": bool})
    return data, hcgpy.fit(data, "a", "y", "m", **ROLES)


@pytest.mark.parametrize(
    ("code", "query"),
    [
        ("predict(cate_fit, participants[9:1, ])", lambda f, d: f.predict(d.iloc[8::-1])),
        ("predict(unserialize(serialize(cate_fit, NULL)))", lambda f, d: f.predict()),
        ("hcg_calibration(cate_fit, 4)$table", lambda f, d: f.calibration(4).table),
        ("hcg_calibration(cate_fit)$test", lambda f, d: f.calibration().test),
        ("hcg_subgroups(cate_fit)$table", lambda f, d: f.subgroups().table),
        ("hcg_policy(cate_fit, c(`1` = 1))$gains", lambda f, d: f.policy(1).gains),
        (
            "hcg_policy(cate_fit, 1, participants)$assignments",
            lambda f, d: f.policy(1, d).assignments,
        ),
    ],
)
def test_cate_tables_match_python(r, data_and_fit, code, query):
    data, fit = data_and_fit
    expected, actual = query(fit, data), r(code)
    assert list(actual) == list(expected) and len(expected) > 0
    for name in expected:
        if pd.api.types.is_numeric_dtype(expected[name]):
            np.testing.assert_allclose(actual[name], expected[name], rtol=1e-9)
        else:
            assert actual[name].fillna("").tolist() == expected[name].fillna("").tolist()
