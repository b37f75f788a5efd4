"""The bootstrap of `fit`: seeds, workers, failed resamples and the number of resamples."""

from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from example_data import fit_trial
from pandas.testing import assert_frame_equal
from threadpoolctl import ThreadpoolController

from hcgpy import InputError
from hcgpy.numerics.blas import limit_blas_threads


@pytest.mark.parametrize("role", ["covariates", "moderators"])
def test_bootstrap_counts_resamples_that_lack_a_level(trial, role):
    rare = [trial.index[trial["a"] == arm][0] for arm in (0, 1)]
    data = trial[:60].assign(g=lambda d: np.where(d.index.isin(rare), "rare", "common"))
    result = fit_trial(data, **{role: "g"}, n_boot=200)
    draws = result.draws({"g": "rare"} if role == "moderators" else None).query("effect == 'HDE'")
    assert draws["estimate"].nunique() == (200 if role == "covariates" else 0)
    finding = result.diagnostics().set_index("check").loc["failed resamples", "finding"]
    probability = np.exp(-2) if role == "covariates" else 1 - (1 - np.exp(-1)) ** 2
    assert int(finding.split()[0]) == pytest.approx(200 * probability, abs=22)
    assert finding[:30] in repr(result)


@pytest.mark.parametrize("binary", [False, True])
def test_draws_depend_only_on_seed(trial, binary):
    if binary:
        trial["y"] = trial["y"] > trial["y"].median()
    before = np.random.get_state()  # noqa: NPY002
    first = fit_trial(trial, n_boot=600, seed=None, n_jobs=1)
    draws = first.draws()
    assert_frame_equal(
        fit_trial(trial, n_boot=600, seed=first.seed, n_jobs=2).draws(), draws, check_exact=True
    )
    assert not fit_trial(trial, n_boot=600, seed=first.seed ^ 1).draws().equals(draws)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


def test_draws_are_identical_with_process_backend(trial):
    with joblib.parallel_config(backend="loky"):
        parallel = fit_trial(trial, n_boot=300, n_jobs=2)
    assert_frame_equal(parallel.draws(), fit_trial(trial, n_boot=300).draws(), check_exact=True)


def test_overlapping_blas_limits_restore_thread_count():
    blas = ThreadpoolController().select(user_api="blas")

    def get_thread_counts():
        return {library["num_threads"] for library in blas.info()}

    def run_on(thread, function, *arguments):
        return thread.submit(function, *arguments).result()

    if get_thread_counts() <= {1}:
        pytest.skip("This BLAS has one thread, or no control of its threads.")
    first, second = limit_blas_threads(), limit_blas_threads()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        before = [
            get_thread_counts(),
            run_on(one, get_thread_counts),
            run_on(other, get_thread_counts),
        ]
        run_on(one, first.__enter__)
        run_on(other, second.__enter__)
        run_on(one, first.__exit__, None, None, None)
        during = run_on(other, get_thread_counts)
        run_on(other, second.__exit__, None, None, None)
        assert during == {1}
        assert [
            get_thread_counts(),
            run_on(one, get_thread_counts),
            run_on(other, get_thread_counts),
        ] == before


def test_zero_resamples_give_no_intervals(trial):
    table = fit_trial(trial, n_boot=0.0).effects()
    assert table[["std_error", "conf_low", "conf_high", "p_value"]].isna().all(axis=None)
    assert table["estimate"].notna().all()


def test_confidence_level_requires_enough_resamples(trial):
    with pytest.raises(InputError, match="199"):
        fit_trial(trial, n_boot=40).effects(level=0.99)
