"""Accuracy of the estimated graphs and effects, against targets and peer packages.

    python benchmarks/accuracy.py [targets] [graphs] [effects] [--methods ...] [--scenarios ...]

targets   mean SHD against each target
graphs    FDR, TPR, SHD and CPU time of each method, in the paper's units and standardized
effects   bias and RMSE of each effect

Each part writes accuracy_<part>.csv, replacing only the rows that were run. `--methods hcgpy`
therefore refreshes hcgpy's rows in about two minutes, and leaves the peers' as they are.
"""

import argparse
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from accuracy_effects import evaluate_effects
from accuracy_graphs import DATASET_COUNTS, evaluate_graphs
from accuracy_targets import evaluate_targets
from peers import INSTALL_COMMAND, PEERS
from records import RESULTS_DIRECTORY, write_machine_info, write_results

import hcgpy

KEYS = {
    "targets": ["setting", "n"],
    "graphs": ["scenario", "units", "method"],
    "effects": ["method", "debias", "effect", "mediator"],
}


def write_part(part: str, batches: Iterable[list[dict[str, Any]]], directory: Path) -> None:
    """Write each batch as it completes, so an interrupted run keeps it, and print the table."""
    rows = []
    for batch in batches:
        rows += batch
        write_results(pd.DataFrame(batch), directory / f"accuracy_{part}.csv", KEYS[part])
        print(f"{part}:", *(batch[0][key] for key in KEYS[part][:3]), flush=True)
    if rows:
        print(pd.DataFrame(rows).round(4).to_string(index=False, na_rep=""), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(KEYS), metavar="part")
    parser.add_argument(
        "--methods", nargs="+", choices=["hcgpy", *PEERS], default=["hcgpy", *PEERS]
    )
    parser.add_argument(
        "--scenarios",
        nargs="+",
        choices=DATASET_COUNTS,
        default=list(DATASET_COUNTS),
        help="of graphs",
    )
    parser.add_argument("--out", type=Path, default=RESULTS_DIRECTORY, help="the output directory")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(KEYS):
        parser.error(f"unknown part {', '.join(unknown)}; choose from {', '.join(KEYS)}")
    missing_peers = [name for name, peer in PEERS.items() if not peer.installed]
    if missing_peers:
        print(
            f"Not installed, skipped: {', '.join(missing_peers)}. To install:\n  {INSTALL_COMMAND}"
        )
    methods = [name for name in args.methods if name not in missing_peers]
    warnings.simplefilter("ignore", hcgpy.HcgWarning)
    if "targets" in args.parts and "hcgpy" in methods:
        write_part("targets", ([row] for row in evaluate_targets()), args.out)
    if "graphs" in args.parts:
        write_part("graphs", ([row] for row in evaluate_graphs(args.scenarios, methods)), args.out)
    if "effects" in args.parts:
        write_part("effects", evaluate_effects(methods), args.out)
    write_machine_info(args.out / "accuracy_machine.csv")


if __name__ == "__main__":
    main()
