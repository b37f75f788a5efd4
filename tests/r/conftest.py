"""R, embedded through rpy2, with hcgr loaded from the checkout."""

import atexit
import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

HERE = Path(__file__).parent


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark these tests, and run them last: R and reticulate take over signals and streams permanently."""
    for item in items:
        if item.path.is_relative_to(HERE):
            item.add_marker("r")
    items.sort(key=lambda item: item.path.is_relative_to(HERE))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Fail skipped tests: a skip would hide that R and Python were not compared."""
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"R tests may not be skipped: {report.longrepr}"
    return report


class RSession:
    """Runs R code. Values are read through rpy2, so none passes back through hcgr's own bridge."""

    def __init__(self, robjects):
        self._robjects = robjects

    def run(self, code):
        self._robjects.r(f"{{{code}\nNULL}}")

    def __call__(self, code):
        """Evaluate `code`. A data frame becomes a data frame, a list a dict, and a vector an array."""
        return self._convert_value(self._robjects.r(code))

    def format_value(self, value):
        """Return R code for a Python value."""
        if isinstance(value, dict):
            return f"list({self.format_arguments(value)})"
        if isinstance(value, list | tuple):
            nested = any(isinstance(item, list | tuple) for item in value)
            return f"{'list' if nested else 'c'}({', '.join(map(self.format_value, value))})"
        if isinstance(value, bool):
            return str(value).upper()
        return "NULL" if value is None else json.dumps(value)

    def format_arguments(self, values):
        return ", ".join(f"`{name}` = {self.format_value(value)}" for name, value in values.items())

    def _convert_value(self, value):
        r = self._robjects.r
        if r["is.list"](value)[0]:
            items = dict(zip(value.names, map(self._convert_value, value), strict=True))
            return pd.DataFrame(items) if r["is.data.frame"](value)[0] else items
        if r["is.numeric"](value)[0]:
            return np.array(r["as.double"](value)) if len(value) else np.empty(0)
        value = r["as.character"](value) if r["is.factor"](value)[0] else value
        is_missing = r["is.na"](value)
        return np.array(
            [None if na else v for v, na in zip(value, is_missing, strict=True)], object
        )


@pytest.fixture(scope="session")
def r_package():
    return HERE.parents[1] / "r-wrapper"


@pytest.fixture(scope="session")
def r(r_package):
    os.environ["RETICULATE_PYTHON"] = sys.executable
    from rpy2 import robjects
    from rpy2.rinterface_lib import embedded

    # At exit R's finalizers would wait for a GIL that is never released.
    atexit.unregister(embedded.endr)
    session = RSession(robjects)
    path = session.format_value(str(r_package))
    session.run(f"pkgload::load_all({path}, export_all = FALSE, helpers = FALSE, quiet = TRUE)")
    return session
