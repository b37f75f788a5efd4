"""Collect the text of every shared output of a fit, and compare the numbers of two such collections."""

import base64
import html
import json
import re
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import hcgpy
from hcgpy.cli.export import export_fit

NUMBER = re.compile(r"(?<![\w.])[-−]?\d+(?:\.\d+)?(?:e[-+]?\d+)?%?")
# A diagram's coordinates are in points, and hold no data.
DIAGRAM_COLUMNS = ["weight", "value", "label"]


def collect_shared_outputs(fit):
    """Return the text of each file of `--out`, each figure, the report and its downloads, by name.

    A figure is not rendered. Its text is the specification from which it would be drawn.
    """
    outputs = {}

    def record_figure(plot, path):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            text = format_figure(plot())
        outputs[path.name] = "\n".join([text, *(str(each.message) for each in caught)])

    with (
        tempfile.TemporaryDirectory() as name,
        warnings.catch_warnings(action="ignore", category=hcgpy.HcgWarning),
        patch("hcgpy.fitted._draw_figure", lambda figure, ax: figure),
        patch("hcgpy.cli.export._write_figure", record_figure),
        # The report's figures are a subset of those of `--out`.
        patch("hcgpy.presentation.report.page.draw_figures", lambda _: ([], [])),
    ):
        directory = Path(name)
        export_fit(fit, directory, "svg")
        fit.report(directory / "report.html")
        outputs |= {path.name: path.read_text(encoding="utf-8-sig") for path in directory.iterdir()}
    page = outputs["report.html"]
    for name, text in re.findall(r'download="(.*?)" href="data:text/csv[^,]*,(.*?)"', page):
        outputs[f"report/{name}"] = base64.b64decode(text).decode("utf-8-sig")
    if data := re.search('id="data">(.*?)</script>', page):
        outputs["report/data"] = "\n".join(
            f"{key} {item}"
            for key, items in json.loads(data[1]).items()
            for item in (items if isinstance(items, list) else [items])
        )
    page = re.sub(r"<(script|style).*?</\1>", "", page, flags=re.DOTALL)
    outputs["report.html"] = html.unescape(re.sub("<.*?>", " ", page))
    return outputs


def format_figure(figure):
    lines = [*figure.titles, *figure.notes, *(entry["label"] for entry in figure.legend)]
    for axis in (figure.x, figure.y):
        lines += [
            axis.label,
            *axis.tick_labels,
            "" if figure.is_diagram else f"limits {axis.limits}",
        ]
    for layer in figure.layers:
        table = layer.table.filter(DIAGRAM_COLUMNS) if figure.is_diagram else layer.table
        lines += [
            f"{layer.name} {row}"
            for row in table.drop_duplicates().to_csv(index=False).splitlines()
        ]
    return "\n".join(lines)


def index_numbers(outputs):
    """Key the numbers on each line by its output, its other text, and its rank among such lines."""
    numbers, line_counts = {}, Counter()
    for name, text in outputs.items():
        for line in text.splitlines():
            if tokens := NUMBER.findall(line):
                key = name, " ".join(NUMBER.sub("#", line).split())
                line_counts[key] += 1
                numbers[*key, line_counts[key]] = list(map(parse_number, tokens))
    return numbers


def parse_number(token):
    return float(token.replace("−", "-").replace("%", "e-2"))


def find_changes(outputs, other_outputs, absolute, relative=0.0):
    """Return each pair of corresponding numbers that differ by more than the tolerances."""
    first, second = index_numbers(outputs), index_numbers(other_outputs)
    common = first.keys() & second.keys()
    assert len(common) >= 0.9 * max(len(first), len(second)), sorted(first.keys() ^ second.keys())
    return [
        (key, a, b)
        for key in sorted(common)
        for a, b in zip(first[key], second[key], strict=True)
        if abs(a - b) > absolute + relative * abs(a)
    ]
