"""Result files, and the description of the machine that produced them."""

import os
import platform
from collections.abc import Mapping, Sequence
from datetime import date
from importlib.metadata import distributions
from pathlib import Path

import joblib
import pandas as pd

RESULTS_DIRECTORY = Path(__file__).parent / "results"
PACKAGES = ("hcgpy", "numpy", "scipy", "pandas", "numba")
PEER_PACKAGES = ("dagma", "gcastle", "lingam", "pyprocessmacro", "torch")


def check_target(value: float, target: float) -> str:
    """Return "met" if `value` is at most `target`, else "missed", or "not measured" for NaN."""
    return "not measured" if pd.isna(value) else "met" if value <= target else "missed"


def write_results(table: pd.DataFrame, path: Path, keys: Sequence[str]) -> None:
    """Upsert the rows of `table` into a CSV file, matching on the columns `keys`."""
    if path.exists():
        table = pd.concat([pd.read_csv(path), table], ignore_index=True)
        key_index = table.groupby(list(keys), sort=False, dropna=False).ngroup()
        table = table.loc[key_index.drop_duplicates(keep="last").sort_values().index]
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, index=False, float_format=format_number)


def format_number(value: float) -> str:
    """Format `value` with four significant digits."""
    return f"{float(f'{value:.4g}'):g}"


def write_machine_info(path: Path, extra_items: Mapping[str, str] | None = None) -> None:
    """Write the hardware description and the installed package versions to `path`."""
    versions = {(package.name or "").lower(): package.version for package in distributions()}
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    items = {
        "date": date.today().isoformat(),
        "processor": get_processor_name(),
        "cores": str(joblib.cpu_count()),
        "memory": f"{memory / 1e9:.0f} GB",
        "system": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
        **{name: versions[name] for name in PACKAGES + PEER_PACKAGES if name in versions},
        **(extra_items or {}),
    }
    write_results(pd.DataFrame(items.items(), columns=["item", "value"]), path, ["item"])


def get_processor_name() -> str:
    """Return the processor model. On Linux, `platform` reports only the architecture."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.processor())
