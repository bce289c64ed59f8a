"""The colours and the wording that the flat and the rotatable plots share."""

from __future__ import annotations

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, BLACK = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#222222"
PALETTE = (BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", RED, BLACK)
GREY = "#999999"
GRADIENT = "viridis"

LONGEST_LABEL = 40


def colour(i: int) -> str:
    return PALETTE[i % len(PALETTE)]


def wording(label: object) -> str:
    """A label as text. A long one loses its middle, as similar labels tend to differ at an end."""
    text = ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
    half = LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"


def portion(shown: int, total: int, things: str) -> str:
    """What a plot says when it leaves something out."""
    return f"{shown:,} of {total:,} {things} shown" if shown < total else ""


def dot_style(count: int) -> tuple[float, float]:
    """A diameter in points and an opacity at which this many dots do not merge into a blot."""
    crowding = max(count / 200, 1)
    return max(5 / crowding**0.25, 1.6), max(0.85 / crowding**0.2, 0.3)
