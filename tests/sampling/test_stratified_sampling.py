"""The bootstrap of a stratified sample."""

import numpy as np
import pandas as pd
import pytest

import hcgpy
from hcgpy import InputError


def simulate_survey(stratum_count, cluster_count, cluster_size, seed=1):
    """The effect differs greatly between strata, so their fixed sizes make it more precise."""
    rng, n = np.random.default_rng(seed), stratum_count * cluster_count * cluster_size
    stratum, cluster = np.arange(n) // (cluster_count * cluster_size), np.arange(n) // cluster_size
    x, a = np.linspace(-2, 2, stratum_count)[stratum], np.arange(n) % 2
    m = a * (1 + 3 * x + 0.5 * rng.normal(size=n)[cluster]) + rng.normal(size=n)
    y = m + rng.normal(size=n)
    return pd.DataFrame(
        {"h": stratum, "psu": cluster % cluster_count, "X": x, "A": a, "M": m, "Y": y}
    )


@pytest.mark.parametrize(
    ("shape", "cluster"), [((15, 2, 20), "psu"), ((5, 100, 1), None), ((4, 3000, 1), None)]
)
def test_stratified_standard_error_matches_sampling_distribution(shape, cluster):
    def estimate_hte(seed, **options):
        fit = hcgpy.fit(
            simulate_survey(*shape, seed), "A", "Y", "M", "X", form="linear", seed=seed, **options
        )
        return fit.effects(effect="HTE")

    sampling_sd = np.std([estimate_hte(seed, n_boot=0)["estimate"] for seed in range(120)], ddof=1)
    errors = [
        estimate_hte(seed, strata="h", cluster=cluster, n_boot=199)["std_error"]
        for seed in range(8)
    ]
    assert np.mean(errors) == pytest.approx(sampling_sd, rel=0.2)
    assert estimate_hte(0, n_boot=199)["std_error"].item() > (0 if cluster else 1.4) * sampling_sd


def test_single_cluster_stratum_is_rejected_unless_caused_by_dropped_rows():
    data = simulate_survey(6, 2, 10)
    is_removed = (data["h"] == 3) & (data["psu"] == 1)
    with pytest.raises(InputError, match="stratum 3 of 'h' has only one cluster"):
        hcgpy.fit(data[~is_removed], "A", "Y", "M", strata="h", cluster="psu")
    with pytest.warns(hcgpy.HcgWarning, match="Dropped 10"):
        fit = hcgpy.fit(
            data.assign(Y=data["Y"].mask(is_removed)),
            "A",
            "Y",
            "M",
            strata="h",
            cluster="psu",
            n_boot=39,
        )
    assert "12 clusters of psu within the 6 strata of h" in " ".join(repr(fit).split())
