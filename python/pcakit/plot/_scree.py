"""The components' shares of the variance, and how their number was chosen."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._base import Array, Data, flag, probability
from .._pca import PCA, known_spectrum, rule_line, spectrum_of
from . import _canvas as canvas
from . import _models as models
from ._models import Model
from ._sheet import Axes, Sheet
from ._style import BLACK, BLUE, RED, portion

MOST_SCREE_BARS = 60
_MOST_NUMBERED = 20
#: At least this many components are shown, if the ones that a rule dropped are known.
_FEWEST_SHOWN = 15
#: Dropped bars that are this many times lower than the first would merge with the axis.
_DWARFED = 30
_DROPPED = "#c4c4c4"
_RULES = {"parallel": "95% of unrelated columns (Horn)", "gavish-donoho": "Gavish–Donoho threshold"}


def scree(
    model: Model,
    X: Data = None,
    *,
    sample_weight: Data = None,
    threshold: float | None = None,
    cumulative: bool = True,
    log: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each component's share of the variance as a bar, with the running total in a panel below.

    If a rule chose the size, the next components are grey, and the rule's line is drawn. That of
    "cv" is the error of held-out cells, in a panel of its own, and "mle" has none.

    Parameters
    ----------
    X, sample_weight : optional
        The data of the fit. With it, any PCA or PCR shows the components that it left out.
    threshold : float, optional
        Mark this share, between 0 and 1, and the fewest components that explain more. By default,
        the share that was given as `n_components`.
    cumulative : bool
        Draw the running total.
    log : bool, optional
        Use a logarithmic scale, on which the small components can be compared. By default, only if
        what a rule dropped would otherwise be too small to see.
    """
    fit = models.fitted_axes(models.decomposition_of(model, may_be_empty=True))
    rule, kept = getattr(model, "n_components", None), model.n_components_
    threshold = rule if threshold is None and isinstance(rule, float) else threshold
    level = None if threshold is None else probability("threshold", threshold)
    spectrum = _spectrum(model, X, sample_weight, isinstance(rule, str))
    shares, line = fit.explained_variance_ratio, None
    if spectrum is not None and isinstance(fit, _core.Pca):
        shares = np.r_[shares, spectrum[kept:]]
        line = rule_line(rule, fit, shares)
    if not len(shares):
        raise ValueError("the model kept no components; pass X to see those that it left out")
    shown = shares[: max(2 * kept, kept + 5, _FEWEST_SHOWN)]
    errors = getattr(fit, "rmsep", shares[:0])[: len(shown) + 1 if spectrum is not None else None]
    if log is None:
        log = bool(
            isinstance(rule, str) and 0 < _DWARFED * shares[kept:].max(initial=0) < shares[0]
        )
    if (log := flag("log", log)) and not (shares > 0).any():
        raise ValueError("the data has no variance to show on a logarithmic scale")

    heights = [2.2, *[1] * ((len(errors) > 0) + flag("cumulative", cumulative))]
    sheet = Sheet(ax, (6.4, 2.6 + 1.1 * len(heights))).divided(heights)
    _draw_bars(sheet, shown, kept, line, _RULES.get(str(rule), ""), log)
    if len(errors):
        _draw_errors(sheet, sheet.panels[1], errors)
    if cumulative:
        _draw_totals(sheet.panels[-1], shown.cumsum())
    if level is not None:
        _mark_share(sheet, shares.cumsum(), len(shown), level, cumulative)
    last = max(len(shown), len(errors) - 1)
    sheet.ax.set_xlim((-0.4 if len(errors) else 0.4) - last / 100, last + 0.6 + last / 100)
    canvas.count_axis(sheet.panels[-1], "Component")
    sheet.notes.append(portion(len(shown), len(shares), "components"))
    if isinstance(rule, str) and spectrum is None:
        sheet.notes.append("pass X to show the components that were dropped")
    elif str(rule) in _RULES and line is None:
        sheet.notes.append("the rule's line is not known for data with gaps")
    return sheet.finish()


def _spectrum(model: Model, X: Data, weights: Data, by_rule: bool) -> Array | None:
    if X is None and weights is not None:
        raise ValueError("sample_weight needs X: give all of the data of the fit, or none")
    fit = models.fitted_axes(models.decomposition_of(model, may_be_empty=True))
    if not isinstance(fit, _core.Pca):
        if X is not None:
            raise TypeError("the later components of a PLS depend on y; fit one that has more")
        return None
    if X is None:
        return known_spectrum(model._fitted, fit, model._run()) if by_rule else None
    rows = models.own_columns(model, X, weights)
    if model.missing == "impute":
        whole = PCA(scale=fit.scale, center=fit.centred, missing="impute", n_jobs=model.n_jobs)
        spectrum = whole.fit(rows, sample_weight=weights).explained_variance_ratio_
    else:
        batch = model._read_weighted_rows(rows, weights)
        batch.usable_rows(model._run())  # so that the error for a gap names its column
        spectrum = spectrum_of(fit, batch.x.data, batch.weights, model._run())
    kept = fit.explained_variance_ratio
    if len(spectrum) < len(kept) or not np.allclose(spectrum[: len(kept)], kept, 1e-3, 1e-6):
        raise ValueError("X has other components; give the rows and weights of the fit")
    return spectrum


def _draw_bars(
    sheet: Sheet, shares: Array, kept: int, line: Array | None, rule: str, log: bool
) -> None:
    ax, k = sheet.ax, len(shares)
    edges, heights = np.arange(k + 1) + 0.5, 100 * shares
    for start, stop, colour, name in ((0, kept, BLUE, "kept"), (kept, k, _DROPPED, "dropped")):
        if start == stop:
            continue
        if k <= MOST_SCREE_BARS:
            bars: Any = ax.bar(edges[start:stop] + 0.5, heights[start:stop], color=colour)
        else:  # one outline is quicker than thousands of bars, and has no moiré
            bars = ax.stairs(heights[start:stop], edges[start : stop + 1], fill=True, color=colour)
        if kept < k:
            sheet.entries.append((bars, f"{name}: {kept:,}" if name == "kept" else name))
    if line is not None:
        (drawn,) = ax.plot(
            np.repeat(edges, 2)[1:-1], np.repeat(100 * line[:k], 2), color=RED, lw=1.3
        )
        sheet.entries.append((drawn, rule))
    top = ax.dataLim.y1
    if log:
        # What is only rounding would squeeze the rest.
        bottom = max(heights[heights > 0].min(), 1e-12 * top) / 2
        ax.set(yscale="log", ylim=(bottom, top * (top / bottom) ** 0.13))
        ax.yaxis.set_minor_formatter("{x:g}%" if top < 8 * bottom else "")
    else:
        ax.set_ylim(0, 1.13 * top or 1)
    ax.yaxis.set_major_formatter("{x:g}%")
    ax.set_ylabel("Share of the variance" + "\n(log scale)" * log)
    tops = np.column_stack([edges[:-1] + 0.5, heights])
    texts = [
        f"{height:{'.1f' if height >= 1 else '.2g' if height >= 0.1 else '.1g'}}"
        for height in heights
    ]
    # The size at which a number of five characters, each 0.7 of it wide, fits its bar.
    size = 0.9 * sheet.in_points(ax.bbox.width) / (k + 1) / 3.5
    style = {"color": BLACK, "size": np.clip(size, 6.5, 8.5)}
    if k <= _MOST_NUMBERED:
        canvas.add_names(
            ax, tops, [text + "%" * bool(size > 6.5) for text in texts], style, "above"
        )
    else:  # the bars are narrower than their numbers
        canvas.add_names(ax, tops[:3], [f"{text}%" for text in texts[:3]], style, "right")


def _draw_totals(ax: Axes, totals: Array) -> None:
    marker = "o" if len(totals) <= MOST_SCREE_BARS else ""
    ax.plot(np.arange(1, len(totals) + 1), 100 * totals, color=BLUE, marker=marker, ms=3.5)
    ax.set(ylabel="Cumulative", ylim=(0, 108), yticks=[0, 50, 100])
    ax.yaxis.set_major_formatter("{x:g}%")
    ax.grid(axis="y", color="#e4e4e4", lw=0.6)


def _mark_share(sheet: Sheet, totals: Array, shown: int, level: float, cumulative: bool) -> None:
    ax, needed = sheet.panels[-1], int(np.searchsorted(totals, level, side="right")) + 1
    verdict = f"{needed:,} component{'s' * (needed > 1)}"
    if cumulative:
        line = ax.axhline(100 * level, **canvas.LIMIT)
        if needed <= shown:
            ax.plot(needed, 100 * totals[needed - 1], "o", ms=9, mfc="none", mec=RED, mew=1.5)
    else:
        line = sheet.ax.axvline(needed + 0.5, visible=needed <= shown, **canvas.LIMIT)
    text = f"{100 * level:g}%: {verdict if needed <= len(totals) else 'not reached'}"
    sheet.entries.append((line, text))


def _draw_errors(sheet: Sheet, ax: Axes, errors: Array) -> None:
    """Draws the errors from 0 components to some way past the best, after which they soar."""
    best = int(errors.argmin())
    errors = errors[: max(2 * best, best + 5) + 1]
    marker = "s" if len(errors) <= MOST_SCREE_BARS else ""
    (curve,) = ax.plot(np.arange(len(errors)), errors, color=BLACK, marker=marker, ms=3, lw=1)
    ax.plot(best, errors[best], "o", ms=9, mfc="none", mec=RED, mew=1.5)
    top = min(errors.max(), 1.5 * errors[0])
    margin = 0.15 * (top - errors[best]) or 1
    ax.set(ylabel="RMSEP", ylim=(errors[best] - margin, top + margin))
    sheet.entries.append((curve, f"error of a held-out cell: least with {best:,}"))
