"""Measure, wrap and sanitize the text of figures. Lengths and font sizes are in points."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

# Font sizes of labels, panel titles, tick labels and numbers, and the caption.
FONT_SIZE, TITLE_SIZE, SMALL_SIZE, CAPTION_SIZE = 8.0, 8.5, 7.5, 7.0
LINE_SPACING = 1.2  # in font sizes
# A hyphen would look like a dash of the line under the number. This is the package's only character
# outside Latin-1 in a figure, since R's PDF device cannot encode much else.
MINUS = "−"
# Hinting at screen resolutions widens text by up to an eighth over the font's advance widths.
_HINTING_FACTOR = 1.125
# Control characters except the line feed, and the other code points that XML, and so SVG, forbids.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# A longer word is truncated in the middle, or it would widen the whole figure.
_MAX_WORD_LENGTH = 40
_ELLIPSIS = "..."
# Break points in a name without spaces: after a separator, unless that leaves under 3 characters or
# splits a number; between the words of camelCase; and anywhere in scripts written without spaces.
_BREAK_POINTS = re.compile(
    r"(?<=\w[_:/-])(?=\w{3})|(?<=[^\W\d]{2}\.)(?=[^\W\d])|(?<=[a-z]{2})(?=[A-Z][a-z])"
    r"|(?<=[\u3040-\u30ff\u3400-\u9fff])"
)


def sanitize_text(text: str) -> str:
    """Replace control characters: white space by a space, and the others by "?"."""
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "?", text)


def format_significant(value: float, digits: int = 3) -> str:
    """A number in `digits` significant digits, with no exponent from 1e-4 to 1e6.

    Trailing zeros are kept, since a single "1" is hard to see on the line that it labels.
    """
    text = f"{value:#.{digits}g}".rstrip(".")
    return (f"{float(text):g}" if "e+" in text else text).replace("-", MINUS)


def measure_text(text: str, font_size: float = FONT_SIZE) -> tuple[float, float]:
    """Upper bounds on the width and height of `text`."""
    lines = sanitize_text(text).splitlines()
    width = max((sum(map(_measure_glyph, line)) for line in lines), default=0)
    return font_size * _HINTING_FACTOR * width, font_size * LINE_SPACING * len(lines)


@cache
def _measure_glyph(character: str) -> float:
    """The advance width in ems in DejaVu Sans, matplotlib's default and the widest common font."""
    # matplotlib is slow to import, and printing a fit never needs it.
    from matplotlib import ft2font, get_data_path

    font = ft2font.FT2Font(str(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")))
    if not font.get_char_index(ord(character)):
        return 1.0  # A fallback font draws it, and CJK glyphs are one em wide.
    glyph = font.load_char(ord(character), ft2font.LoadFlags.NO_SCALE)
    return glyph.horiAdvance / font.units_per_EM


def measure_widest_word(text: str, font_size: float = FONT_SIZE) -> float:
    """The minimum width to which `text` can be wrapped."""
    words = _split_words(text, lambda _: False)
    return max((measure_text(word.strip(), font_size)[0] for word in words), default=0)


def wrap_to_length(text: str, max_length: int, max_lines: int = 3) -> str:
    """Wrap `text` to `max_length` characters. A longer word gets its own line."""
    return _wrap_text(text, lambda line: len(line) <= max_length, max_lines)


def wrap_to_width(
    text: str, max_width: float, max_lines: int = 3, font_size: float = FONT_SIZE
) -> str:
    """Wrap `text` to `max_width` points. A wider word gets its own line."""
    return _wrap_text(text, lambda line: measure_text(line, font_size)[0] <= max_width, max_lines)


def _wrap_text(text: str, fits: Callable[[str], bool], max_lines: int) -> str:
    """Beyond `max_lines`, text is truncated in the middle, as names often differ at the end."""
    words = _split_words(text, fits)
    lines: list[str] = []
    for word in words:
        if lines and fits(lines[-1] + word):
            lines[-1] += word
        else:
            lines.append(word.lstrip())
    if len(lines) > max_lines:
        start = words.pop(0).lstrip() if max_lines == 1 else ""
        end = words.pop()
        while words and fits(start + _ELLIPSIS + words[-1] + end):
            end = words.pop() + end
        lines[max_lines - 1 :] = [start + (_ELLIPSIS if words else "") + end]
    return "\n".join(lines)


def _split_words(text: str, fits: Callable[[str], bool]) -> list[str]:
    """The unbreakable pieces of `text`, each with its leading space if it has one."""
    words = []
    for name in text.split():
        parts = [name] if fits(name) else [part for part in _BREAK_POINTS.split(name) if part]
        first, *rest = map(_truncate_word, parts)
        words += [f" {first}", *rest]
    return words


def _truncate_word(word: str) -> str:
    kept = _MAX_WORD_LENGTH // 4
    return word if len(word) <= _MAX_WORD_LENGTH else word[:kept] + _ELLIPSIS + word[-kept:]
