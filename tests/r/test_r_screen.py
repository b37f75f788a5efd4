"""A screen gives the same results in R and in Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hcgpy


@pytest.fixture(scope="module")
def study(r):
    r.run(
        """set.seed(1)
        batch <- rnorm(300)
        genes <- matrix(rnorm(300 * 200), 300) + outer(batch, rnorm(200))
        participants <- data.frame(A = rep(0:1, 150), X = rnorm(300), site = rep(1:100, each = 3))
        genes[, 1:2] <- genes[, 1:2] + 0.7 * participants$A
        participants$Y <- 0.6 * genes[, 1] - 0.6 * genes[, 2] + batch + rnorm(300)
        participants$time <- rexp(300, exp(participants$Y))
        participants$died <- rbinom(300, 1, 0.8)"""
    )
    return r("participants"), r("genes").reshape(300, 200, order="F")


def assert_same_table(actual, expected):
    numbers = expected.select_dtypes("number").columns
    np.testing.assert_allclose(actual[numbers], expected[numbers], rtol=1e-6, atol=1e-12)
    assert list(actual["mediator"].fillna("")) == list(expected["mediator"].fillna(""))


def test_screen_table_and_fit_match_python(r, study):
    participants, genes = study
    expected = hcgpy.screen(participants, "A", "Y", genes, "X", cluster="site")
    r.run("screen <- hcg_screen(participants, 'A', 'Y', genes, 'X', cluster = 'site')")
    assert_same_table(r("hcg_table(screen)"), expected.table())
    printed = "\n".join(r("capture.output(screen)"))
    assert printed == repr(expected).replace("`fit`", "hcg_fit()")
    fit = expected.fit(n_boot=99, seed=1)
    assert len(fit._study.selection.margins) and fit._study.selection.factors
    r.run("fit <- hcg_fit(screen, n_boot = 99, seed = 1)")
    assert_same_table(
        r("hcg_effects(fit, groups = list(both = c('M1', 'M2')), adjust = 'holm')"),
        fit.effects(groups={"both": ["M1", "M2"]}, adjust="holm"),
    )


def test_saved_screen_moves_between_languages(r, study, tmp_path):
    participants, genes = study
    expected = hcgpy.screen(participants, "A", "Y", genes)
    expected.save(tmp_path / "python.hcg")
    source, target = (r.format_value(str(tmp_path / name)) for name in ("python.hcg", "r.hcg"))
    r.run(f"loaded <- hcg_load({source}); hcg_save(loaded, {target})")
    assert_same_table(r("hcg_table(loaded)"), expected.table())
    effects = expected.fit(n_boot=39, seed=1).effects()
    assert_same_table(r("hcg_effects(hcg_fit(loaded, n_boot = 39, seed = 1))"), effects)
    assert hcgpy.load(tmp_path / "r.hcg").fit(n_boot=39, seed=1).effects().equals(effects)


def test_screen_and_graph_from_older_rds_give_recorded_results(r):
    path = Path(__file__).parents[1] / "serialization" / "fixtures" / "pickles" / "objects.rds"
    r.run(f"old <- readRDS({r.format_value(str(path))})")
    assert "of 30 mediators" in r("capture.output(old$screen)")[0]
    effects = r("hcg_effects(hcg_fit(old$screen, n_boot = 39, seed = 1))")
    assert_same_table(effects, r("old$screen_effects"))
    assert_same_table(r("hcg_effects(old$graph)"), r("old$graph_effects"))


def test_screen_matches_python_for_surv_and_parquet(r, study, tmp_path):
    participants, genes = study
    path = tmp_path / "genes.parquet"
    pd.DataFrame(genes, columns=range(1, 201)).add_prefix("M").to_parquet(path)
    r.run("timed <- transform(participants, time = survival::Surv(time, died))")
    actual = r(f"hcg_table(hcg_screen(timed, 'A', 'time', {r.format_value(str(path))}))")
    assert_same_table(actual, hcgpy.screen(participants, "A", "time", genes, event="died").table())


def test_screen_passes_matrix_without_copy(r, study, monkeypatch):
    from hcgpy.screening import export

    addresses = []

    def screen(data, mediators, **arguments):
        addresses.append(mediators.to_numpy().__array_interface__["data"][0])
        return hcgpy.screen(data, mediators=mediators, **arguments)

    monkeypatch.setattr(export, "screen", screen)
    r.run(
        "named <- `colnames<-`(genes + 0, paste0('g', 1:200)); hcg_screen(participants, 'A', 'Y', named)"
    )
    start = int(r("rlang::obj_address(named)")[0], 16)
    assert 0 < addresses[0] - start < 100  # R's header comes before the numbers.
