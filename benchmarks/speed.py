"""Run time and peak memory of hcgpy, against targets and peer packages.

    python benchmarks/speed.py [targets] [features] [CASE ...] [--quick] [--out DIRECTORY]

Each job runs in a new process. Its time is the median wall time of warm runs, with 1,000 resamples
unless its row says otherwise, and its memory is the peak of the whole process. `ratio` is the value
divided by the target's limit, so a ratio up to 1 meets the target. The cases run replace their
rows in speed_<table>.csv.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from functools import cache, partial
from math import nan
from pathlib import Path
from typing import Any

import pandas as pd
from peers import INSTALL_COMMAND
from records import (
    RESULTS_DIRECTORY,
    check_target,
    format_number,
    write_machine_info,
    write_results,
)
from speed_features import INTERFACES, SIZES, generate_features
from speed_jobs import Job, JobFailedError, Measurement, TimingPolicy
from speed_programs import NotInstalledError, get_r_versions
from speed_targets import TARGETS

KEYS = {"targets": ["case", "task", "target", "peer"], "features": ["case", "size", "interface"]}
CASES = {
    "targets": dict.fromkeys(target.case for target in TARGETS),
    "features": dict.fromkeys(case for case, _, _ in generate_features()),
}
TIMING_POLICIES = {
    "targets": TimingPolicy(budget_seconds=2),
    "features": TimingPolicy(budget_seconds=0.3, repeats=5, single_run_seconds=1.5),
}
QUICK_POLICY = TimingPolicy(budget_seconds=0, resamples=50, single_run_seconds=0)
UNMEASURED = Measurement(nan, 0, nan)


@cache
def measure_job(job: Job, policy: TimingPolicy) -> tuple[Measurement, str]:
    """Return a job's measurement and failure status. Cached, as several targets can share a job."""
    try:
        return job.measure_time(policy), ""
    except NotInstalledError as error:
        print(f"Not installed: {error}.", file=sys.stderr)
        return UNMEASURED, "not installed"
    except (JobFailedError, subprocess.CalledProcessError) as error:
        print(f"Failed: {job}\n{getattr(error, 'stderr', error)}", file=sys.stderr)
        return UNMEASURED, "failed"


def measure_targets(cases: set[str], policy: TimingPolicy) -> Iterator[dict[str, Any]]:
    """Yield a result row for each target of `cases`."""
    for target in (target for target in TARGETS if target.case in cases):
        measurement, failure = measure_job(target.job, policy)
        peer, limit = UNMEASURED, target.allowed
        if target.peer_job:
            peer, peer_failure = measure_job(target.peer_job, policy)
            failure, limit = failure or peer_failure, limit + target.factor * peer.seconds
        value = measurement.seconds if target.unit == "s" else measurement.peak_mb
        yield {
            "case": target.case,
            "task": target.task,
            "target": target.description,
            **vars(measurement),
            "peer": target.peer or nan,
            "peer_seconds": peer.seconds,
            "peer_peak_mb": peer.peak_mb,
            "ratio": value / limit,
            "result": failure or check_target(value, limit),
        }


def measure_features(
    cases: set[str], policy: TimingPolicy, sizes: list[str], interfaces: list[str]
) -> Iterator[dict[str, Any]]:
    """Yield a result row for each size and interface of `cases`."""
    for case, size, job in generate_features():
        if case in cases and size in sizes and job.interface in interfaces:
            measurement, failure = measure_job(job, policy)
            row = {"case": case, "size": size, "interface": job.interface}
            row["resamples"] = job.options.get("n_boot", policy.resamples)
            yield {**row, **vars(measurement), "result": failure or "ran"}


def parse_arguments() -> argparse.Namespace:
    """Parse and validate the command-line arguments."""
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n\n".join(f"{table}: {' '.join(cases)}" for table, cases in CASES.items())
        + f"\n\nTo install the peers: {INSTALL_COMMAND}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("cases", nargs="*", default=list(CASES), help="tables, or cases of them")
    parser.add_argument(
        "--quick", action="store_true", help="only check that cases run; save nothing"
    )
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES, help="of features")
    parser.add_argument(
        "--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES, help="of features"
    )
    parser.add_argument("--out", type=Path, default=RESULTS_DIRECTORY, help="the output directory")
    args = parser.parse_args()
    if unknown := set(args.cases).difference(CASES, *CASES.values()):
        parser.error(f"unknown case {', '.join(unknown)}; --help lists them")
    return args


def main() -> int:
    args, failed = parse_arguments(), False
    measure_selected_features = partial(
        measure_features, sizes=args.sizes, interfaces=args.interfaces
    )
    for table, make_rows in {
        "targets": measure_targets,
        "features": measure_selected_features,
    }.items():
        cases, rows = set(CASES[table] if table in args.cases else args.cases), []
        for row in make_rows(cases, QUICK_POLICY if args.quick else TIMING_POLICIES[table]):
            row["result"] = (
                "ran" if args.quick and row["result"] in ("met", "missed") else row["result"]
            )
            rows.append(row)
            failed |= row["result"] == "failed"
            print(
                *(row[key] for key in KEYS[table][:3]),
                format_number(row["seconds"]),
                sep=" | ",
                flush=True,
            )
            if not args.quick and row["result"] != "not installed":
                write_results(pd.DataFrame([row]), args.out / f"speed_{table}.csv", KEYS[table])
        if rows:
            print(
                pd.DataFrame(rows).to_string(index=False, na_rep="", float_format=format_number),
                end="\n\n",
            )
    if not args.quick:
        write_machine_info(args.out / "speed_machine.csv", get_r_versions())
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
