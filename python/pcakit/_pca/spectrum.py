"""The eigenvalues that a rule left out of a model, and the line that it held them to."""

from __future__ import annotations

import numpy as np

from .. import _core
from .._base import Array, Run
from .options import PcaOptions

#: Where a fit leaves no moments, the spectrum costs a second one. Up to here that is a moment.
MOST_CELLS_REFITTED = 1_000_000
#: The simulated spectra of Horn's line take about this many operations, within these counts.
_HORN_WORK, _FEWEST_DRAWS, _MOST_DRAWS = 1e9, 5, 400


def spectrum_of(
    model: _core.Pca, data: Array | _core.Data | _core.Moments, weights: Array | None, run: Run
) -> Array:
    """Every component's share of the variance, in the data of this model's fit."""
    options = PcaOptions(_core.Rule.all, False, centre=model.centred, divisors=model.scale)
    return _core.fit_pca(data, weights, *options, run, None)[0].explained_variance_ratio


def rule_line(rule: object, model: _core.Pca, spectrum: Array, count: int) -> Array | None:
    """The share that each of the first components had to pass, if the rule has such a line."""
    variances = np.square(model.deviation / model.scale / (model.deviation / model.scale).max())
    variances, degrees = variances[variances > 0], max(model.effective_rows - model.centred, 1)
    if rule == "gavish-donoho":
        return np.full(count, _hard_threshold(spectrum, degrees, len(variances)))
    if rule == "parallel":
        line = _chance_shares(variances / variances.sum(), degrees)[:count]
        return np.pad(line, (0, count - len(line)))
    return None


def _hard_threshold(spectrum: Array, degrees: float, columns: int) -> float:
    """Gavish and Donoho's threshold, with the noise measured by the median singular value."""
    beta = min(degrees, columns) / max(degrees, columns)
    # With x = 1 + β − 2√β·cos t, Marchenko and Pastur's density is in proportion to sin²t / x.
    t = np.linspace(0, np.pi, 20_001)[1:]
    x = 1 + beta - 2 * np.sqrt(beta) * np.cos(t)
    mass = np.cumsum(np.sin(t) ** 2 / x)
    known_noise = 2 * (beta + 1) + 8 * beta / (beta + 1 + np.sqrt(beta**2 + 14 * beta + 1))
    median = np.median(np.sqrt(spectrum[: int(min(degrees, columns))]))
    return float(known_noise / np.interp(mass[-1] / 2, mass, x) * median**2)


def _chance_shares(variances: Array, degrees: float) -> Array:
    """The 95th percentile of each eigenvalue of independent normal columns, by Bartlett's root."""
    p, rng = len(variances), np.random.default_rng(0)
    rows, scaled = int(min(p, np.ceil(degrees))), np.allclose(variances, variances[0], atol=0)
    spectra = []
    for _ in range(int(np.clip(_HORN_WORK / (rows * (rows + 100) * p), _FEWEST_DRAWS, _MOST_DRAWS))):
        root = np.triu(rng.standard_normal((rows, p)))
        np.fill_diagonal(root, np.sqrt(rng.chisquare(degrees - np.arange(rows))))
        root *= np.sqrt(variances / (np.square(root).sum(axis=0) if scaled else degrees))
        spectra.append(np.linalg.eigvalsh(root @ root.T)[::-1])
    return np.asarray(np.quantile(spectra, 0.95, axis=0))
