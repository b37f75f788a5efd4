"""Measuring, wrapping and sanitizing text."""

from xml.etree import ElementTree

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from hcgpy.presentation.text_layout import measure_text, sanitize_text, wrap_to_length


@pytest.mark.parametrize("dpi", [72, 100, 150, 300])
@pytest.mark.parametrize("font_size", [7, 7.5, 8, 8.5])
def test_measure_text_is_a_tight_upper_bound_on_rendered_width(dpi, font_size):
    figure = FigureCanvasAgg(Figure(dpi=dpi)).figure
    for text in ("Inflammatory marker 3", "−0.123 ± WWW", "Größe (µg/ml)", "Давление в покое"):
        rendered = figure.text(0, 0, text, fontsize=font_size).get_window_extent().width * 72 / dpi
        assert 0.75 < rendered / measure_text(text, font_size)[0] <= 1


def test_measure_text_gives_a_full_em_to_glyphs_that_the_font_lacks():
    assert 20 <= measure_text("年齢", 10)[0] < 23


def test_sanitize_text_gives_valid_xml_and_keeps_printable_characters():
    everything = "".join(map(chr, range(0x110000)))
    element = ElementTree.Element("text")
    element.text = sanitize_text(everything)
    assert ElementTree.fromstring(ElementTree.tostring(element)).text == element.text
    assert sanitize_text("Zürich\t年齢\r\n<µg>") == "Zürich 年齢 \n<µg>"


@pytest.mark.parametrize(
    ("text", "lines", "expected"),
    [
        ("phosphatidylethanolamine level", 3, "phosphatidylethanolamine\nlevel"),
        ("heart_rate_variability", 3, "heart_rate_\nvariability"),
        ("smkintensity82_71", 3, "smkintensity82_71"),
        ("bodyMassIndexChange", 3, "bodyMass\nIndexChange"),
        ("dose 0.123456789012", 3, "dose\n0.123456789012"),
        ("change in weight between first and last visit", 2, "change in\n... visit"),
        ("change in weight at visit 2", 1, "change... 2"),
        ("年齢" * 8, 3, "年齢" * 6 + "\n" + "年齢" * 2),
        ("ab" * 100, 3, "ababababab...ababababab"),
    ],
)
def test_wrap_breaks_between_words_only(text, lines, expected):
    assert wrap_to_length(text, 12, lines) == expected
