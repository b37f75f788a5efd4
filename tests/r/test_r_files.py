"""Files that R writes, haven's columns, and R's public data sets."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets as sklearn_data
from statsmodels import datasets as statsmodels_data

import hcgpy
from hcgpy.cli import main
from hcgpy.data.missing_codes import find_missing_codes

pytestmark = pytest.mark.filterwarnings("ignore:Dropped:hcgpy.HcgWarning")

STUDY = """
set.seed(1)
n <- 150
codes <- data.frame(arm = rbinom(n, 1, 0.5) + 1, site = sample(c(1, 2, 5), n, TRUE), age = 21:70)
codes$m <- round(codes$arm + codes$site / 3 + rnorm(n), 3)
codes$y <- round(codes$m + codes$age / 50 + rnorm(n), 3)
plain <- transform(
  codes,
  arm = factor(arm, 1:2, c("usual", "drug")), site = factor(site, c(1, 2, 5), c("z", "a", "ü")),
  age = replace(age, 2, NA), m = replace(m, 3, NA)
)
spss <- transform(
  codes,
  arm = haven::labelled(arm, c(usual = 1, drug = 2)),
  site = haven::labelled(site, c(z = 1, a = 2, "ü" = 5)),
  age = haven::labelled_spss(replace(age, 2, 98L), c(refused = 98L), na_range = c(97, 99)),
  m = haven::labelled_spss(replace(m, 3, -9), na_values = -9)
)
attr(plain$y, "label") <- attr(spss$y, "label") <- "Hours of sleep"
stata <- spss
stata$age <- plain$age
stata$m <- haven::labelled(replace(codes$m, 3, haven::tagged_na("a")), c(no = haven::tagged_na("a")))
mixed <- tibble::as_tibble(spss)
mixed$when <- Sys.Date()
mixed$survival <- survival::Surv(codes$age, codes$arm)
mixed$list <- as.list(1:n)
fit_in_r <- function(data) {
  suppressWarnings(hcg(data, "arm", "y", "m", "age", "site", n_boot = 0, form = "linear"))
}
"""
WRITERS = {
    "sav": "haven::write_sav(spss, path)",
    "zsav": "haven::write_sav(spss, path, compress = 'zsav')",
    "dta": "haven::write_dta(stata, path)",
    "sas7bdat": "suppressWarnings(haven::write_sas(as_text, path))",
    "xpt": "haven::write_xpt(as_text, path)",
    "rds": "saveRDS(plain, path)",
    "labelled.rds": "saveRDS(mixed, path, compress = 'xz')",
    "text.rds": "saveRDS(as_text, path)",
    "txt": r"""write.table(cbind(plain, q = 'a "b"', note = NA), path, sep = '\t', na = '')""",
    "csv": "write.csv2(plain, path)",
}


@pytest.fixture(scope="module")
def expected(r):
    r.run(STUDY)
    r.run("as_text <- plain; as_text[1:2] <- lapply(plain[1:2], as.character)")
    return r("hcg_effects(fit_in_r(plain))$estimate")


def run_fit_command(path, *extra):
    roles = "--treatment arm --outcome y --moderators age --covariates site --form linear"
    saved = ["--n-boot", "0", "--save", str(path.with_name("fit.hcg"))]
    return main(["fit", str(path), *roles.split(), "--mediators", "m", *saved, *extra])


@pytest.mark.parametrize("suffix", WRITERS)
def test_cli_matches_r_for_each_file_format(r, expected, tmp_path, suffix):
    path = tmp_path / f"study.{suffix}"
    r.run(f"path <- {r.format_value(str(path))}; {WRITERS[suffix]}")
    has_levels = suffix in ("sav", "zsav", "dta", "rds", "labelled.rds")
    assert run_fit_command(path, *([] if has_levels else ["--control", "usual"])) == 0
    fit = hcgpy.load(tmp_path / "fit.hcg")
    assert_allclose(fit.effects()["estimate"], expected, atol=1e-10)
    assert fit.dropped()["reason"].tolist() == ["no value of age", "no value of m"]
    labels = {} if suffix in ("txt", "csv") else {"y": "Hours of sleep"}
    assert fit._study.design.options.labels == labels


@pytest.mark.parametrize("data", ["spss", "stata", "mixed"])
def test_hcg_reads_labelled_columns_like_cli(r, expected, tmp_path, data):
    r.run(f"fit <- fit_in_r({data}); hcg_save(fit, {r.format_value(str(tmp_path / 'fit.hcg'))})")
    assert_allclose(r("hcg_effects(fit)$estimate"), expected, atol=1e-10)
    fit = hcgpy.load(tmp_path / "fit.hcg")
    assert "arm = drug versus usual (control)" in repr(fit)
    assert fit._study.design.options.labels == {"y": "Hours of sleep"}


@pytest.mark.parametrize(
    ("saved", "extra", "message"),
    [
        ("as.list(plain)", [], "not a data frame"),
        ("mixed", ["--mediators", "survival"], "'survival' holds several values"),
        ("mixed", ["--mediators", "list"], "'list' holds several values"),
        ("mixed", ["--mediators", "when"], "'when' holds datetime"),
    ],
)
def test_cli_rejects_unsupported_rds_content(r, expected, tmp_path, capsys, saved, extra, message):
    r.run(f"saveRDS({saved}, {r.format_value(str(tmp_path / 'study.rds'))})")
    assert run_fit_command(tmp_path / "study.rds", *extra) == 2
    assert message in capsys.readouterr().err


def load_public_data(r):
    """Load the numeric columns of each data frame of at least 20 rows in some public packages."""
    packages = ["datasets", "MASS", "survival", "survey", "psych", "mediation", "boot", "mice"]
    r.run(f"""
        sets <- new.env()
        for (package in {r.format_value(packages)}) {{
          files <- unique(sub(".*[(](.*)[)]", "\\\\1", data(package = package)$results[, "Item"]))
          suppressWarnings(data(list = files, package = package, envir = sets))
        }}
        sets <- Filter(function(d) is.data.frame(d) && nrow(d) >= 20, as.list(sets))
        sets <- lapply(sets, function(d) Filter(function(x) is.numeric(x) && NCOL(x) == 1, c(d)))
        sets <- Filter(length, sets)
    """)
    data_sets = r("sets")
    for name in ("anes96", "fair", "randhie", "star98", "modechoice", "grunfeld", "fertility"):
        data_sets[f"statsmodels {name}"] = getattr(statsmodels_data, name).load_pandas().data
    for name in ("diabetes", "wine", "breast_cancer", "digits"):
        data_sets[f"sklearn {name}"] = getattr(sklearn_data, f"load_{name}")(as_frame=True).frame
    return data_sets


def test_missing_code_detection_accepts_public_data(r):
    columns = {
        (name, column): pd.Series(values).to_numpy(float)
        for name, data in load_public_data(r).items()
        for column, values in data.items()
        if pd.api.types.is_numeric_dtype(values)
    }
    assert len({name for name, _ in columns}) > 200
    assert {
        key: codes for key, values in columns.items() if (codes := find_missing_codes(values))
    } == {}
