"""Time the command line's CSV reader against pyarrow's, on a million rows.

    python benchmarks/csv_reading.py

Both return a pandas data frame of the same columns. Runs alternate, and the minimum times are compared.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import csv
from records import RESULTS_DIRECTORY, check_target, write_machine_info, write_results

from hcgpy.data.files.formats import open_table
from hcgpy.data.files.reader import ColumnOptions, Dialect

ROW_COUNT, REPEAT_COUNT, MAX_TIME_RATIO = 1_000_000, 7, 1.5


def make_datasets() -> dict[str, tuple[pd.DataFrame, dict[str, object]]]:
    """Return each data set with its options for `DataFrame.to_csv`."""
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(ROW_COUNT, 8)).round(4)).add_prefix("x")
    labels = numbers.assign(
        x0=rng.choice(["control", "drug"], ROW_COUNT),
        x1=rng.choice(["Oslo", "Zürich", "St Ives, UK"], ROW_COUNT),
        x2=numbers["x2"].mask(rng.random(ROW_COUNT) < 0.05),
    )
    return {
        "numbers": (numbers, {}),
        "survey answers": (pd.DataFrame(rng.integers(1, 8, (ROW_COUNT, 8))).add_prefix("x"), {}),
        "labels, quotes and NA": (labels, {"na_rep": "NA"}),
        "semicolons and decimal commas": (numbers, {"sep": ";", "decimal": ","}),
    }


def time_reader(read: Callable[[], pd.DataFrame]) -> tuple[float, float]:
    """Return the CPU seconds and the elapsed seconds of one call of `read`."""
    cpu, elapsed = time.process_time(), time.perf_counter()
    assert len(read()) == ROW_COUNT
    return time.process_time() - cpu, time.perf_counter() - elapsed


def compare_readers(
    path: Path, data: pd.DataFrame, csv_options: dict[str, object]
) -> dict[str, object]:
    """Write a file, and time both readers on it."""
    data.to_csv(path, index=False, **csv_options)
    names = list(data)
    arrow_options = {
        "parse_options": csv.ParseOptions(delimiter=csv_options.get("sep", ",")),
        "convert_options": csv.ConvertOptions(decimal_point=csv_options.get("decimal", ".")),
    }
    readers = (
        lambda: open_table(path, names, Dialect()).read(names, ColumnOptions()),
        lambda: csv.read_csv(path, **arrow_options).to_pandas(),
    )
    hcgpy_seconds, arrow_seconds = np.min(
        [[time_reader(read) for read in readers] for _ in range(REPEAT_COUNT)], axis=0
    )
    cpu_ratio, elapsed_ratio = hcgpy_seconds / arrow_seconds
    return {
        "hcgpy_cpu_seconds": hcgpy_seconds[0],
        "pyarrow_cpu_seconds": arrow_seconds[0],
        "cpu_ratio": cpu_ratio,
        "elapsed_ratio": elapsed_ratio,
        "target": MAX_TIME_RATIO,
        "result": check_target(max(cpu_ratio, elapsed_ratio), MAX_TIME_RATIO),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "study.csv"
        rows = [
            {"file": name} | compare_readers(path, *dataset)
            for name, dataset in make_datasets().items()
        ]
    print(pd.DataFrame(rows).round(3).to_string(index=False))
    write_results(pd.DataFrame(rows), RESULTS_DIRECTORY / "csv_reading.csv", ["file"])
    write_machine_info(
        RESULTS_DIRECTORY / "csv_reading_machine.csv", {"pyarrow": pyarrow.__version__}
    )
