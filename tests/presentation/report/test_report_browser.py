"""The page in Chromium: each control gives the numbers of `effects(at=)` and the edges of `graph(at)`."""

import warnings

import numpy as np
import pandas as pd
import pytest
from example_fits import (
    FIT_ARGUMENTS,
    ROLES,
    fit_study,
    get_example_fit,
    simulate_study,
    simulate_wide_study,
)

import hcgpy

# Returns the values that the page displays at one profile.
READ_STATE_SCRIPT = """() => {
  const all = (selector, read) => [...document.querySelectorAll(selector)].map(read);
  const texts = (row) => [...row.cells].map((cell) => cell.textContent.trim());
  return {
    at: all(".control.set", (control) => [
      control.dataset.name,
      (control.querySelector("option:checked") ?? control.querySelector(".value")).textContent,
    ]),
    comparison: all("#treated, #level", (menu) => [menu.id, menu.value]),
    effects: all("[data-row]", texts),
    edges: all("[data-edge]:not([hidden])", texts),
    classes: all(".drawing:first-of-type [data-arrow]", (arrow) => arrow.getAttribute("class")),
    numbers: all(".drawing:first-of-type [data-number]", (number) => number.textContent),
  };
}"""


def assert_rounds_to(text, value):
    """Assert that `text` is `value` rounded to the digits shown."""
    assert abs(float(text.replace(",", "")) - value) <= 0.501 * 10.0 ** -len(text.partition(".")[2])


def parse_value(text):
    try:
        return float(text)
    except ValueError:
        return text


def check_page(page, fit):
    """Assert that the page matches the fit at its controls' values, and return the page's state."""
    shown = page.evaluate(READ_STATE_SCRIPT)
    at = {name: parse_value(text) for name, text in shown["at"]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hcgpy.HcgWarning)
        table = fit.effects(at)
    for column, text in shown["comparison"]:
        table = table[table[column] == parse_value(text)]
    table = table.assign(mediator=table["mediator"].fillna("")).set_index(["mediator", "effect"])
    assert len(shown["effects"]) >= 3
    for name, estimate, *limits, _ in shown["effects"]:
        mediator, _, effect = name.rpartition(" ")
        row = table.loc[(mediator if effect in ("HDM", "HTM") else "", effect)]
        assert_rounds_to(estimate, row["estimate"])
        if not fit.n_boot:
            assert not limits
        elif np.isnan(row["conf_low"]):
            assert limits == ["too few data"]
        else:
            low, high = limits[0].split(" to ")
            assert_rounds_to(low, row["conf_low"])
            assert_rounds_to(high, row["conf_high"])

    edges = fit.graph(at).edges()
    arm = dict(shown["comparison"]).get("treated")
    edges = edges[~edges["source"].str.startswith("arm[") | (edges["source"] == f"arm[{arm}]")]
    weights = edges.set_index(["source", "target"])["weight"]
    displayed = {
        (source.replace(" × ", ":"), target): text for source, target, text in shown["edges"]
    }
    assert set(displayed) == set(weights.index)
    for endpoints, text in displayed.items():
        assert_rounds_to(text, weights[endpoints])
    assert {text.replace("−", "-") for text in shown["numbers"] if text} <= set(displayed.values())
    return shown | {"at": at}


def move_each_control(page, fit):
    """Move each control to both ends by keyboard, and return the page's state after each move."""
    states = [check_page(page, fit)]
    for control in page.locator("#controls select, #controls [type=range]").all():
        for key in ("Home", "End"):
            control.press(key)
            states.append(check_page(page, fit))
    return states


def test_explorer_matches_the_nhefs_fit(nhefs_fit, write_report, open_page):
    path = write_report(nhefs_fit, figures=True)
    states = move_each_control(open_page(path), nhefs_fit)
    assert states[0]["at"] == {} and states[-1]["at"] == {"sex": 1, "age": 65}
    assert states[-1]["effects"] != states[-2]["effects"]
    assert path.stat().st_size < 1.5e6


@pytest.mark.parametrize(
    "kind",
    [
        "arms",
        "doses",
        "ordinal outcome and arms",
        "survival",
        "imputation",
        "interactions",
        "no resamples",
    ],
)
def test_explorer_matches_each_kind_of_fit(kind, write_report, open_page):
    fit = get_example_fit(kind)
    states = move_each_control(open_page(write_report(fit)), fit)
    assert set(states[-1]["at"]) == set((ROLES | FIT_ARGUMENTS[kind])["moderators"])
    assert (states[0]["comparison"] != states[-1]["comparison"]) == ("treated" in fit.effects())


def test_explorer_edge_changes_sign_with_the_moderator(write_report, open_page):
    fit = get_example_fit("linear")
    page = open_page(write_report(fit, {"age": [22, 50, 78]}))
    slider, classes = page.get_by_role("slider", name="age"), []
    for key in ("Home", "End"):
        slider.press(key)
        classes.append(check_page(page, fit)["classes"][0])
    assert classes == ["negative", "positive"]
    assert "Conditional on age = 78" in page.get_by_role("status").inner_text()

    page.get_by_role("checkbox", name="Set age").press("Space")
    assert check_page(page, fit)["at"] == {}
    slider.press("ArrowLeft")
    assert check_page(page, fit)["at"] == {"age": 50}
    page.get_by_role("button", name="Show the whole sample").press("Enter")
    assert check_page(page, fit)["at"] == {}


def test_explorer_handles_twenty_moderators_and_forty_mediators(write_report, open_page):
    data, roles = simulate_wide_study(40, 20, 1000)
    fit = fit_study(data, **roles, n_boot=40)
    path = write_report(fit)
    page = open_page(path)
    page.get_by_text("15 more").press("Enter")
    states = []
    for slider in page.get_by_role("slider").all():
        slider.press("End")
        states.append(check_page(page, fit)["at"])
    assert set().union(*states) == set(roles["moderators"])
    assert {"x0", "x1"} < set(states[2]) and len(states[-1]) == 1
    assert (
        f"lacks that combination: {next(iter(states[-2]))}."
        in page.get_by_role("status").inner_text()
    )
    assert path.stat().st_size < 5e6


def test_report_escapes_user_text(write_report, open_page):
    markup = '</script><img src=x onerror="console.log(1)"> {{ 7 * 7 }} $x$'
    data = simulate_study().rename(columns={"m1": "=SUM(A1)", "age": '"><b>age'})
    data["site"] = data["site"].replace({"west": "<i>west</i>"})
    labels = {"y": markup, "m2": "<u>m2</u>", "site": "<!--site"}
    roles = {"mediators": ["=SUM(A1)", "m2"], "moderators": ['"><b>age', "site"]}
    page = open_page(
        write_report(fit_study(data, **roles, labels=labels), title=markup, figures=True)
    )
    page.get_by_label("<!--site", exact=True).select_option(label="<i>west</i>")
    assert "<!--site = <i>west</i>" in page.get_by_role("status").inner_text()
    assert page.title() == page.locator("h1").inner_text() == markup
    assert page.locator("b, i, u, img[src=x]").count() == 0
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")

    page.locator("#table-mediators summary").press("Enter")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download mediators.csv").press("Enter")
    assert set(pd.read_csv(download.value.path())["mediator"]) == {"'=SUM(A1)", "m2"}


def test_report_renders_on_a_phone_in_print_and_without_scripts(write_report, open_page):
    path = write_report(get_example_fit("ordinal mediator"), figures=True)
    phone = open_page(path, width=360)
    phone.evaluate("document.querySelectorAll('details').forEach((each) => { each.open = true })")
    assert phone.evaluate("document.documentElement.scrollWidth") == 360
    assert phone.locator(".drawing:visible").count() == 1

    paper = open_page(path)
    paper.emulate_media(media="print")
    paper.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert paper.locator("table:visible").count() == paper.locator("table").count() > 10
    assert not paper.locator("#controls").is_visible()

    no_script = open_page(path, java_script_enabled=False)
    assert "needs JavaScript" in no_script.locator("#explorer").inner_text()
    assert no_script.locator("#table-effects table").is_visible()


def test_notebook_view_shows_the_summary_and_independent_explorers(tmp_path, open_page):
    fit, path = get_example_fit("linear"), tmp_path / "notebook.html"
    path.write_text(f'<meta charset="utf-8">{fit._repr_html_()}{fit._repr_html_()}', "utf-8")
    page = open_page(path)
    assert "Contrast: a = 1 versus 0" in page.inner_text("body")
    first, second = page.frames[1:]
    assert "age" in move_each_control(first, fit)[-1]["at"]
    assert check_page(second, fit)["at"] == {}
