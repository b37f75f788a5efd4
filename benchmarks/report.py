"""Measure the report's generation time, file size and control latency in headless Chromium.

    python benchmarks/report.py

Each report is the first of a new process that has loaded the fit, so its time includes the imports and
the summary. A control's elapsed time runs from its event until the page is laid out again. Its CPU
time is that of the page's main thread, painting included.
"""

import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Browser, Page, sync_playwright
from records import RESULTS_DIRECTORY, check_target, write_machine_info, write_results

import hcgpy

MAX_CONTROL_MILLISECONDS = 50
WRITE_REPORT_SCRIPT = """
import sys, time, hcgpy
fit = hcgpy.load(sys.argv[1])
cpu, elapsed = time.process_time(), time.perf_counter()
fit.report(sys.argv[2])
print(time.process_time() - cpu, time.perf_counter() - elapsed)
"""
SET_CONTROL_SCRIPT = """(control, value) => {
  const start = performance.now();
  control.value = value;
  control.dispatchEvent(new Event(control.type === "range" ? "input" : "change"));
  document.body.getBoundingClientRect();
  return performance.now() - start;
}"""
NEXT_FRAME_SCRIPT = "new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"


def fit_nhefs() -> hcgpy.Fit:
    """Fit the manual's first analysis."""
    covariates = ["race", "education", "smokeintensity", "smokeyrs", "wt71"]
    data = hcgpy.datasets.nhefs()
    return hcgpy.fit(data, "qsmk", "sbp", ["wt82_71", "dbp"], ["age", "sex"], covariates, seed=1)


def fit_wide_study(n: int = 2000) -> hcgpy.Fit:
    """Fit 40 mediators, of which five form a chain, and 20 moderators, of which two are active."""
    rng = np.random.default_rng(1)
    x, a, m = rng.normal(size=(20, n)), rng.integers(2, size=n), rng.normal(size=(40, n))
    for k in range(5):
        m[k] += a * (0.6 + 0.5 * x[k % 2]) + (0.5 * m[k - 1] if k else 0)
    y = 0.3 * a + 0.4 * m[:5].sum(axis=0) + x[0] + rng.normal(size=n)
    moderators, mediators = [f"X{k}" for k in range(20)], [f"M{k}" for k in range(40)]
    data = pd.DataFrame(np.vstack([x, m, a, y]).T, columns=[*moderators, *mediators, "A", "Y"])
    return hcgpy.fit(data, "A", "Y", mediators, moderators, seed=1, progress=False)


# Each study, with its report's maximum seconds and megabytes.
STUDIES = {
    "NHEFS": (fit_nhefs, 3, 1.5),
    "40 mediators, 20 moderators": (fit_wide_study, 15, 5),
}


def time_controls(page: Page) -> np.ndarray:
    """Return the CPU and elapsed milliseconds (changes, 2) of each control, all lists expanded."""
    session, times = page.context.new_cdp_session(page), []
    session.send("Performance.enable")

    def get_cpu_milliseconds() -> float:
        page.evaluate(NEXT_FRAME_SCRIPT)
        metrics = session.send("Performance.getMetrics")["metrics"]
        return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

    for summary in page.locator("#explorer summary").all():
        summary.click()
    for control in page.locator("#controls select, #controls [type=range]").element_handles():
        for value in (0, 1):
            before, elapsed = get_cpu_milliseconds(), control.evaluate(SET_CONTROL_SCRIPT, value)
            times.append((get_cpu_milliseconds() - before, elapsed))
    return np.array(times)


def measure_report(study: str, directory: Path, browser: Browser) -> list[dict[str, object]]:
    """Return a result row for each measured quantity."""
    fit_study, max_seconds, max_megabytes = STUDIES[study]
    fit_path, path = directory / "fit.hcg", directory / "report.html"
    fit_study().save(fit_path)
    output = subprocess.check_output([sys.executable, "-c", WRITE_REPORT_SCRIPT, fit_path, path])
    cpu, elapsed = map(float, output.split())
    page = browser.new_page()
    page.goto(path.as_uri())
    control_cpu, control_elapsed = time_controls(page).max(axis=0)
    measured = {
        "CPU seconds": (cpu, max_seconds),
        "elapsed seconds": (elapsed, max_seconds),
        "megabytes": (path.stat().st_size / 1e6, max_megabytes),
        "slowest control, CPU ms": (control_cpu, MAX_CONTROL_MILLISECONDS),
        "slowest control, elapsed ms": (control_elapsed, MAX_CONTROL_MILLISECONDS),
    }
    return [
        {"study": study, "quantity": name, "value": value, "target": target}
        | {"result": check_target(value, target)}
        for name, (value, target) in measured.items()
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore", hcgpy.HcgWarning)
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        rows = [
            row for study in STUDIES for row in measure_report(study, Path(directory), chromium)
        ]
        write_machine_info(RESULTS_DIRECTORY / "report_machine.csv", {"Chromium": chromium.version})
    print(pd.DataFrame(rows).round(2).to_string(index=False))
    write_results(pd.DataFrame(rows), RESULTS_DIRECTORY / "report.csv", ["study", "quantity"])
