"""The eigenvalues that a rule left out of a model, and the line that it held them to."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._base import Array, Run
from .._estimator import FitState, Rows
from .._input import Batch
from .options import PcaOptions

#: Where a fit leaves no moments, the spectrum costs a second one. Up to here that is milliseconds.
_MOST_CELLS_REFITTED = 1_000_000
#: The simulated spectra of Horn's line take about this many operations, within these counts.
_HORN_WORK, _FEWEST_DRAWS, _MOST_DRAWS = 1e9, 5, 400


def spectrum_of(
    model: _core.Pca, data: Array | _core.Data | _core.Moments, weights: Array | None, run: Run
) -> Array:
    """Every component's share of the variance, in the data of this model's fit."""
    options = PcaOptions(_core.Rule.all, False, centre=model.centred, divisors=model.scale)
    if isinstance(data, _core.Moments):
        # A regression's moments have its targets too.
        data, run = data.select(range(len(model.mean))), run._replace(drop=False)
    shares = _core.fit_pca(data, weights, *options, run.quiet, None)[0].explained_variance_ratio
    return shares[: max(int(np.ceil(model.effective_rows)) - model.centred, len(model.components))]


def with_spectrum(
    fit: FitState[_core.Pca], n_components: object, rows: Rows, run: Run
) -> FitState[_core.Pca]:
    """Keeps the spectrum that a rule chose from, if no moments could give it later."""
    if not isinstance(n_components, str) or fit.rows or not isinstance(rows, Batch):
        return fit
    # Horn's rule has already decomposed at least twenty matrices of this size.
    if n_components == "parallel" or np.prod(rows.x.data.shape) <= _MOST_CELLS_REFITTED:
        assert fit.model is not None
        fit.spectrum = spectrum_of(fit.model, rows.x.data, rows.weights, run)
    return fit


def known_spectrum(fit: FitState[Any], model: _core.Pca, run: Run) -> Array | None:
    """`spectrum_of` the model, if its fit kept that or the moments."""
    if fit.spectrum is not None or fit.rows is None:
        return fit.spectrum
    return spectrum_of(model, fit.rows.moments(run), None, run)


def rule_line(rule: object, model: _core.Pca, spectrum: Array) -> Array | None:
    """The share that each component had to pass, if the rule has such a line.

    These are the lines of pca/selection.cpp, which returns only a count. Horn's has other random
    draws, so a component that lies on it may fall on either side. With gaps the rules count the
    rows by what the estimation found, which the model does not keep, so there is no line.
    """
    deviations = model.deviation / model.scale
    if (
        rule not in ("gavish-donoho", "parallel")
        or not deviations.any()
        or model.observed_share < 1
    ):
        return None
    variances = np.square(deviations[deviations > 0] / deviations.max())
    degrees = max(model.effective_rows - model.centred, 1)
    if rule == "gavish-donoho":
        return np.full(len(spectrum), _hard_threshold(spectrum, degrees, len(variances)))
    line = _chance_shares(variances / variances.sum(), degrees)[: len(spectrum)]
    return np.pad(line, (0, len(spectrum) - len(line)))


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
    for _ in range(
        int(np.clip(_HORN_WORK / (rows * (rows + 100) * p), _FEWEST_DRAWS, _MOST_DRAWS))
    ):
        root = np.triu(rng.standard_normal((rows, p)))
        np.fill_diagonal(root, np.sqrt(rng.chisquare(degrees - np.arange(rows))))
        root *= np.sqrt(variances / (np.square(root).sum(axis=0) if scaled else degrees))
        spectra.append(np.linalg.eigvalsh(root @ root.T)[::-1])
    return np.asarray(np.quantile(spectra, 0.95, axis=0))
