"""The record of the rows that a fit excluded."""

import pickle

import numpy as np
import pytest
from example_data import fit_trial

pytestmark = pytest.mark.filterwarnings("ignore:Dropped:hcgpy.HcgWarning")


def test_dropped_lists_rows_and_reasons(trial):
    data = trial.assign(w=1.0).set_axis([f"P{k}" for k in trial.index])
    assert fit_trial(data).dropped().empty
    data.loc["P3", ["age", "y"]] = data.loc["P9", "y"] = np.nan
    data.loc["P5", "w"] = 0
    result = fit_trial(data, weights="w")
    for each in (result, pickle.loads(pickle.dumps(result))):
        assert each.dropped().to_numpy().tolist() == [
            [3, "P3", "no value of age, y"],
            [5, "P5", "a weight of zero"],
            [9, "P9", "no value of y"],
        ]
    assert fit_trial(data, missing="ml").dropped()["reason"].tolist() == ["no value of age"]
    assert fit_trial([data.fillna(1.0), data]).dropped()["position"].tolist() == [3, 9]
