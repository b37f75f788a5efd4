"""Figures show the user's labels, and can be saved whatever characters those contain."""

import io
import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from figure_inspection import get_figure, get_visible_texts

import hcgpy
from hcgpy.presentation.plots.export import export_figure

CONTROLS = "\x00\x08\x1b\x7f\x9b\uffff"
SANITIZED = "?" * len(CONTROLS)


@pytest.fixture(scope="module")
def control_character_fit():
    rng, n = np.random.default_rng(1), 200
    arm, site = rng.integers(0, 2, (2, n))
    age = rng.normal(size=n)
    first = arm * (2 + age + site) + rng.normal(size=n)
    second = first + arm + rng.normal(size=n)
    columns = {
        "a": np.array([f"care{CONTROLS}", f"drug{CONTROLS}"], object)[arm],
        "y": first + second + rng.normal(size=n),
        "m1": first,
        "m2": second,
        "age": age,
        "site": np.array([f"north{CONTROLS}", f"south{CONTROLS}"], object)[site],
    }
    data = pd.DataFrame({name + CONTROLS: values for name, values in columns.items()})
    a, y, m1, m2, *moderators = data.columns
    return hcgpy.fit(data, a, y, [m1, m2], moderators, n_boot=40, seed=1)


FIGURES = [
    ("graph", {}),
    ("graph", {"at": {f"site{CONTROLS}": [f"north{CONTROLS}", f"south{CONTROLS}"]}}),
    ("matrix", {}),
    ("mediators", {}),
    ("mediators", {"at": {f"site{CONTROLS}": [f"north{CONTROLS}", f"south{CONTROLS}"]}}),
    ("sensitivity", {}),
    ("effects", {"moderator": f"age{CONTROLS}"}),
    ("effects", {"moderator": f"site{CONTROLS}"}),
]


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize(("kind", "arguments"), FIGURES)
def test_svg_is_well_formed_with_control_characters(control_character_fit, kind, arguments):
    figure = np.ravel(getattr(control_character_fit, f"plot_{kind}")(**arguments))[0].figure
    for fonts in ("path", "none"):
        with matplotlib.rc_context({"svg.fonttype": fonts}):
            figure.savefig(file := io.BytesIO(), format="svg")
        svg = ElementTree.fromstring(file.getvalue())
    assert SANITIZED in "".join(svg.itertext())


def test_export_sanitizes_labels(control_character_fit):
    defaults = {"at": None, "effects": ["HTE"], "mediators": None, "level": 0.95}
    tables = export_figure(
        control_character_fit._study,
        "effects",
        moderator=f"site{CONTROLS}",
        interval="percentile",
        **defaults,
    )
    assert tables["x"]["label"] == f"site{SANITIZED}"
    assert tables["x"]["tick_labels"] == [f"north{SANITIZED}", f"south{SANITIZED}"]


@pytest.mark.parametrize("kind", ["graph", "matrix", "mediators", "effects", "sensitivity"])
def test_labels_replace_column_names(fit_nhefs, kind):
    labels = {
        "qsmk": "Quit",
        "sbp": "Systolic",
        "dbp": "Diastolic",
        "age": "Years",
        "sex": "Female",
    }
    fit = fit_nhefs(labels=labels, required=[("age:qsmk", "dbp")], n_boot=0)
    at = {"sex": [0, 1]} if kind in ("mediators", "effects", "sensitivity") else None
    options = {"effects": "HDM"} if kind == "effects" else {}
    axes = getattr(fit, f"plot_{kind}")(at=at, **options)
    page = " ".join(text.get_text() for text, _ in get_visible_texts(get_figure(axes)))
    assert set(re.findall(r"\w+", page)).isdisjoint(labels)
    assert all(label in page for label in ("Quit", "Systolic", "Diastolic"))
