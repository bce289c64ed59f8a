"""The colours and the wording that the flat and the rotatable plots share."""

from __future__ import annotations

import datetime
import re

# Okabe and Ito's seven colours and three of Paul Tol's, all meant for colour-blind readers.
BLUE, ORANGE, GREEN, RED, BLACK = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#222222"
WINE = "#882255"
PALETTE = (BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", RED, "#332288", "#999933", WINE, BLACK)
GREY, DARK_GREY = "#999999", "#555555"
GRADIENT = "viridis"
#: The line style changes each time that the colours repeat.
DASHES = ("-", "--", ":", "-.")
DISTINCT_STYLES = len(PALETTE) * len(DASHES)

#: A label is a name and not a paragraph, so what is past this many characters is left off.
LONGEST_LABEL = 200
_MOST_LINES = 4


def colour(i: int) -> str:
    return PALETTE[i % len(PALETTE)]


def dashes(i: int) -> str:
    return DASHES[i // len(PALETTE) % len(DASHES)]


def wording(label: object) -> str:
    """A label as text."""
    if isinstance(label, tuple):
        text = ", ".join(map(wording, label))
    elif isinstance(label, datetime.datetime):
        text = re.sub(r"( 00:00)?:00$", "", str(label.replace(tzinfo=None)))
    else:
        text = str(label)
    return text if len(text) <= LONGEST_LABEL else f"{text[:LONGEST_LABEL]}…"


def wrapped(text: str, width: int = 28) -> str:
    """Lines of about this many characters, broken between words, also in a snake_case name."""
    if len(text) <= width:
        return text
    count = -(-len(text) // width)
    width = len(text) // min(count, _MOST_LINES) + 4  # so that the lines are about equally long
    lines = [""]
    for word in re.findall(rf"[^\s_/-]{{0,{width}}}[\s_/-]*", text):
        if lines[-1] and len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.rstrip() for line in lines if line)


def figures(value: float, digits: int = 3) -> str:
    """A number to this many digits, without an exponent unless it is very large or small."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e7 else f"{value:.{digits}g}"


def percent(share: float) -> str:
    return f"{100 * share:{'.1f' if share >= 0.001 else '.1g'}}%"


def portion(shown: int, total: int, things: str) -> str:
    """What a plot says when it leaves something out."""
    return f"{shown:,} of {total:,} {things} shown" if shown < total else ""


def dot_style(count: int) -> tuple[float, float]:
    """A diameter in points and an opacity at which this many dots do not merge into a blot."""
    crowding = max(count / 200, 1)
    return max(5 / crowding**0.25, 1.6), max(0.85 / crowding**0.2, 0.3)
