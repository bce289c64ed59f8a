"""The control limits of T² and Q.

Normal rows with m degrees of freedom are U·√Λ·Vᵀ, where a row u of U is uniform on the sphere in m
dimensions and independent of Λ. So T² and Q are functions of u and the spectrum, both for a row in
the fit and for a row held out of it, and can be simulated without rows or axes.

θ₁ and θ₂ are the sums of the eigenvalues that the model leaves out, and of their squares.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from .. import _core
from .._base import Array, special, warn

#: Importance sampling runs in stages. Each makes _DRAWS draws for each statistic, aimed at the
#: _HIGHEST highest of the stage before.
_STAGES, _DRAWS, _HIGHEST = 5, 400, 40
#: The draws do not reach further into the tails.
_SMALLEST_ALPHA = 1e-8
#: The eigenvalues left out may vary more than those of white noise. The excess is modelled as
#: factors that were left out, if those would reach this share of the last eigenvalue kept.
#: The smaller they would be, the more of it is modelled as uneven noise instead.
_COMPARABLE = 0.3
#: Residuals under this share of the allowance for rounding are nothing but rounding.
_NEGLIGIBLE = 0.01
#: Where Σ 1/λ over the axes kept is under this, in units of the next λ, the gap has no effect.
_WIDE_GAP = 1e-3
#: Tied eigenvalues make the effect of the gap steep without bound; its logarithm stops here.
_LARGEST_SHIFT = 10.0
#: Lanczos's estimate of θ₂ has a relative error of at most this, divided by √(θ₁² / θ₂).
_PROBE_ERROR = 2.0
#: Eigenvalues that vary by less than this, relative to their mean, are taken to be equal.
_FLAT = 1e-9
#: Rounding moves a row by at most this share of its length, in float32 and in float64.
_ROUNDING_32, _ROUNDING_64 = 1e-6, 1e-14
#: The training rows' sums of T² and Q are recognised to within this share.
_TRAINING_TOLERANCE = 1e-3
#: Columns whose standard deviations agree to within this share are taken to be standardised.
_STANDARDISED = 1e-5


def _left_out(count: int, variance: float, white: float, ceiling: float) -> tuple[Array, Array]:
    """A model of the `count` eigenvalues left out: descending values, and how many share each.

    They have mean 1 and this variance, and none passes the ceiling. White noise alone would give
    them the variance `white`.
    """
    edges = np.unique(np.round(np.r_[np.geomspace(1, count, 12), np.linspace(0, count, 9)]))
    sizes, ranks = np.diff(edges), (edges[1:] + edges[:-1] + 1) / 2
    if count == 1 or min(variance, ceiling - 1) < _FLAT:
        return np.ones(len(sizes)), sizes
    shares, excess = sizes / count, max(variance - white, 0)
    noise = variance - excess * min(np.sqrt(excess * count) / (_COMPARABLE * ceiling), 1)
    # The noise follows a beta law between the edges of Marchenko and Pastur's.
    low, high = max(1 - noise**0.5, 0) ** 2, min((1 + noise**0.5) ** 2, ceiling)
    shapes = np.array([1 - low, high - 1]) / (high - low)
    shapes *= max((1 - low) * (high - 1) / noise - 1, 0.1)
    values = low + (high - low) * special.betaincinv(*shapes, 1 - (ranks - 0.5) / count)
    values /= shares @ values
    if excess > 0:  # Factors fall from the ceiling into the noise, at the pace that fits best.
        fall = np.exp(-((ranks / np.geomspace(0.2, count, 128)[:, None]) ** 2))
        factors, rest = ceiling * fall, values * (1 - fall)
        room = 1 - factors @ shares
        trials = np.vstack([values, (factors + rest * (room / (rest @ shares))[:, None])[room > 0]])
        values = trials[np.argmin(np.abs((trials - 1) ** 2 @ shares - variance))]
    values = 1 + (values - 1) * np.sqrt(variance / (shares @ (values - 1) ** 2))
    return np.sort(np.clip(values, 0, ceiling))[::-1], sizes


def _grouped(kept: Array, edge: float) -> tuple[Array, Array]:
    """The eigenvalues kept, in at most 13 groups: each group's harmonic mean and size.

    The groups are finest near `edge`, the first eigenvalue left out.
    """
    distances = np.maximum(1 - edge / kept, 1e-12)
    bins = np.floor(12 * np.sqrt(distances / distances.max(initial=0)))
    _, groups, sizes = np.unique(bins, return_inverse=True, return_counts=True)
    return sizes / np.bincount(groups, 1 / kept), sizes.astype(float)


@functools.cache
def _half_circle() -> tuple[Array, Array]:
    """Gauss's nodes and weights for a mean over the unit circle, crowded towards the poles at 1."""
    nodes, weights = np.polynomial.legendre.leggauss(20)
    t = (nodes + 1) / 2
    return np.exp(1j * np.pi * t**3), 1.5 * t**2 * weights


def _held_out(squares: Array, values: Array, sizes: Array, kept: int) -> tuple[Array, Array]:
    """Take each row x = √λ·u out of the scatter matrix A, and judge it by what remains.

    Returns its T² and Q / θ₁, and the factor by which θ₁·Σ 1/λ changes. That product, with the sum
    over the λ kept, measures how close those are to the λ left out.
    """
    # r(z) = det(A − xxᵀ − z) / det(A − z) = Σ u²·z / (z − λ), and xᵀ(A − xxᵀ − z)⁻¹x = 1/r − 1.
    # The roots of r interlace the λ, so a circle through the first λ left out parts the roots kept
    # from the others, and Cauchy's theorem turns sums over either kind into means over the circle.
    z, weights = _half_circle()
    values = values / values[kept]
    r = (squares @ (z / (z - values[:, None])).view(float)).view(complex)
    resolvent, log = 1 / r - 1, np.log(np.abs(r)) + 1j * np.angle(r)
    t2, q = (resolvent @ weights).real, -(resolvent @ (weights * z)).real
    theta, inverses = sizes[kept:] @ values[kept:], sizes[:kept] @ (1 / values[:kept])
    left = np.maximum(1 - (log @ (weights * z)).real / theta, 1e-9)
    gained = np.maximum(-(log @ (weights / z)).real, 0) / (inverses + _WIDE_GAP)
    return np.array([t2, q / (theta * left)]), left * (1 + gained)


def _squares(sizes: Array, scales: Array, count: int, seed: int) -> Array:
    """Draws of Σ u² over each group, `count` for each row of scales. Scales of 1 make u uniform."""
    draws = np.repeat(scales, count, axis=0)
    draws *= np.random.default_rng(seed).standard_gamma(sizes / 2, draws.shape)
    return np.asarray(draws / draws.sum(axis=1, keepdims=True))


def _simulate(statistics: Callable[[Array], Array], sizes: Array) -> tuple[Array, Array]:
    """Draws of the two statistics and their probabilities, by adaptive importance sampling."""
    scales, squares, draws = [np.ones((2, len(sizes)))], [], []
    for stage in range(_STAGES):
        squares.append(_squares(sizes, scales[-1], _DRAWS, stage))
        draws.append(statistics(squares[-1]))
        highest = squares[-1][draws[-1].argsort()[:, -_HIGHEST:]]
        scales.append(highest.mean(axis=1) * sizes.sum() / sizes)
    # Scales s multiply the density by Π s^(−size/2) · (Σ u²/s)^(−m/2).
    used = np.vstack(scales[:-1])
    logs = -(sizes.sum() * np.log(np.vstack(squares) @ (1 / used).T) + np.log(used) @ sizes) / 2
    weights = np.exp(-np.logaddexp.reduce(logs, axis=1))
    return np.hstack(draws), weights / weights.sum()


class ControlLimits:
    """The limits for one fitted model. Each simulation runs once, when it is first needed."""

    def __init__(self, model: _core.Pca, fractional_counts: bool) -> None:
        self.n, self.fractional_counts = model.effective_rows, fractional_counts
        self.centred, self.observed_share = model.centred, model.observed_share
        self.relative_weights = model.effective_rows > model.samples * (1 + _FLAT)
        self.kept = model.score_deviation[model.score_deviation > 0]
        self.residual, self.degrees = model.residual_deviation, model.residual_degrees
        self.probed = model.report.solver in ("lanczos", "power")  # so θ₂ is only an estimate
        self.columns = (model.deviation / model.scale)[model.deviation > 0]
        self.size = np.linalg.norm((np.abs(model.mean) + 10 * model.deviation) / model.scale)
        self._tables: dict[bool, tuple[Array, Array, Array, Array]] = {}

    def _rounding(self, float32: bool) -> float:
        """The most that rounding gives Q."""
        return float((self.size * (_ROUNDING_32 if float32 else _ROUNDING_64)) ** 2)

    def _are_training_rows(self, t2: Array, q: Array, float32: bool) -> bool:
        """The n training rows are known by their sums: k·(n − 1) for T², θ₁·(n − 1) for Q."""
        known, n, k = ~np.isnan(t2 + q), self.n, len(self.kept)
        if known.sum() != n:
            return False
        theta, tolerance = np.square(self.residual), _TRAINING_TOLERANCE
        return bool(
            abs(t2.sum(where=known) / (n - 1) - k) <= tolerance * k
            and abs(q.sum(where=known) / (n - 1) - theta)
            <= tolerance * theta + self._rounding(float32)
        )

    def at(
        self, alpha: float, t2s: Array, qs: Array, training: bool | None, float32: bool
    ) -> tuple[float, float]:
        """The limits for rows with these T² and Q. An ordinary row passes one with chance alpha."""
        if not self.centred:
            return _unknown("they describe rows that vary about a mean; fit with center=True")
        if self.fractional_counts:
            return _unknown(
                "weights over 1 count as repeated rows, but these were not whole numbers; "
                "divide the weights by the largest"
            )
        if training is None:
            training = self._are_training_rows(t2s, qs, float32)
        elif training and self.relative_weights and not self._are_training_rows(t2s, qs, float32):
            # Only equal weights give the training rows' sums. A light row is more like a new one.
            return _unknown("a training row's limits would depend on its weight; check new rows")
        k, p, rounding = len(self.kept), len(self.columns), self._rounding(float32)
        free = self.n - 1 - k  # the degrees of freedom of the residuals
        # New rows of wide data need two eigenvalues left out, to see how they vary.
        if free < (1 if training else 0 if k == p else 2 if p > self.n - 1 else 1):
            return _unknown(
                f"{k} components of {self.n:,.10g} rows leave too few degrees of freedom; "
                "keep fewer components"
            )
        if k == p or self.residual <= np.sqrt(_NEGLIGIBLE * rounding):
            return self._classical(alpha, training), rounding
        if k == 0 and self.degrees > 1 and self.degrees.is_integer():  # a bound, not a measurement
            return _unknown("a fit of 0 components does not measure the spectrum; keep at least 1")

        if alpha < _SMALLEST_ALPHA:
            return _unknown(f"alpha must be at least {_SMALLEST_ALPHA:g} to be calibrated")

        if training not in self._tables:
            self._tables[training] = self._tabulate(training)
        statistics, chances, levels, alphas = self._tables[training]
        level = float(np.clip(np.interp(alpha, alphas, levels), alpha / 2, alpha))
        t2, q = (float(np.interp(level, chances[i], statistics[i])) for i in range(2))
        if training or k == 0:
            t2 = self._classical(level, training)
        else:
            t2 = max(t2, self._white_limit(level, np.interp(0.5, chances[1], statistics[1])))
        return t2, max(q if training else q * self._cost_of_gaps(), rounding)

    def _cost_of_gaps(self) -> float:
        """How much larger a new row's Q is because each column's weights, mean and any scale were
        estimated from fewer than n values."""
        estimates = len(self.kept) + 1 + 2 * self._is_standardised()
        return 1 + estimates * (1 / self.observed_share - 1) / self.n

    def _is_standardised(self) -> bool:
        return len(self.columns) > 1 and bool(
            np.ptp(self.columns) < _STANDARDISED * self.columns[0]
        )

    def _white_limit(self, level: float, median_q: float) -> float:
        """Box's limit of T² if new rows varied along the axes kept as they do along the others.

        They vary no less. Held-out rows can miss that where the last eigenvalue kept is close to
        the next, since a far-out row would have opened a gap between them.
        """
        variance = median_q / special.chdtri(len(self.columns) - len(self.kept), 0.5)
        weights = (np.sqrt(variance) / self.kept) ** 2
        degrees = weights.sum() ** 2 / (weights @ weights)
        return float(weights.sum() * special.chdtri(degrees, level) / degrees)

    def _classical(self, level: float, training: bool) -> float:
        """T²'s beta limit is always exact, and its F limit if the axes span all that varies."""
        n, k = self.n, len(self.kept)
        if k == 0:
            return np.inf
        if training:
            return float((n - 1) ** 2 / n * special.betaincinv(k / 2, (n - 1 - k) / 2, 1 - level))
        return float(k * (n * n - 1) / (n * (n - k)) * special.fdtri(k, n - k, 1 - level))

    def _tabulate(self, training: bool) -> tuple[Array, Array, Array, Array]:
        """Two lookup tables, as four arrays.

        The first has each statistic's draws, descending, and the chance of passing each. The second
        has tail probabilities, and the chance of passing either limit if both are set at each.
        It is needed because T² and Q are not independent.
        """
        draws, weights = self._draw(training)
        order = np.argsort(-draws)
        chances = weights[order].cumsum(axis=1)
        p_values = np.take_along_axis(chances, order.argsort(), axis=1)
        levels = p_values.min(axis=0) if len(self.kept) else p_values[1]
        ranked = levels.argsort()
        descending = np.take_along_axis(draws, order, 1)
        return descending, chances, levels[ranked], weights[ranked].cumsum()

    def _draw(self, training: bool) -> tuple[Array, Array]:
        n, m, k, p = self.n, self.n - 1, len(self.kept), len(self.columns)
        # A new row is like one held out of a fit on n + 1 rows. If the data is wide, that fit has
        # one more eigenvalue: `count` are left out of it, where this one has `seen`.
        dimensions = m if training else m + 1
        seen, count = (max(int(min(p, rank)) - k, 1) for rank in (m, dimensions))
        kept = seen * (self.kept / self.residual) ** 2  # in units of the mean of those left out
        variance = max(seen / self.degrees - 1, 0)
        white = min(m - k, p - k) / max(m - k, p - k)
        ceiling = kept[-1] if k else 1 + np.sqrt(variance * count)
        if self.probed:
            # The error of the estimate of θ₂ can exceed the variance. Within that error, move
            # the variance into the range that noise can have: from that of white noise to that of a
            # Marchenko-Pastur law that ends at the ceiling. If the ceiling cuts into white noise,
            # the top of the range is about `cut`.
            ending, cut = (ceiling**0.5 - 1) ** 2, white * (1 - k / min(m, p)) ** (2 - 2 * white)
            likely = np.clip(variance, min(white, ending), max(ending, cut))
            error = _PROBE_ERROR * (1 + variance) / self.degrees**0.5
            variance = np.clip(likely, variance - error, variance + error)
        elif seen > 1:  # Bessel's correction, for the extra eigenvalue
            variance *= (1 - 1 / count) / (1 - 1 / seen)
        tail, tail_sizes = _left_out(count, variance, white, ceiling)
        top, top_sizes = _grouped(kept, tail[0])
        values, sizes, g = np.r_[top, tail], np.r_[top_sizes, tail_sizes], len(top)
        if (zeros := dimensions - sizes.sum()) > 0.1:
            values, sizes = np.r_[values, 0], np.r_[sizes, zeros]
        units = np.array([[1], [np.square(self.residual)]])

        if training:  # T² ∝ Σ u² over the axes kept, and Q ∝ Σ λu² over the others.
            forms = np.array([np.arange(len(values)) < g, np.r_[0 * top, values[g:]] / seen])
            draws, weights = _simulate(lambda squares: forms @ squares.T, sizes)
            return draws * units * (m * m / n), weights

        # A limit depends on the gap below the last eigenvalue kept, which a far-out row changes.
        # So each draw is carried, along the slope of its upper tail, to the gap that this fit has.
        slopes = np.zeros((2, 1))
        if k:
            pilot = _squares(sizes, np.ones((1, len(sizes))), _DRAWS, _STAGES)
            here, closeness = _held_out(pilot, values, sizes, g)
            step = np.log(closeness).std()
            there, _ = _held_out(pilot, np.r_[top * np.exp(step), values[g:]], sizes, g)
            upper_fifth = (np.sort(there) / np.sort(here))[:, -len(pilot) // 5 :]
            slopes = np.log(upper_fifth).mean(axis=1, keepdims=True) / step

        def statistics(squares: Array) -> Array:
            draws, closeness = _held_out(squares, values, sizes, g)
            shifts = slopes * np.log(closeness * count / seen)
            return np.asarray(draws * np.exp(np.clip(shifts, -_LARGEST_SHIFT, _LARGEST_SHIFT)))

        draws, weights = _simulate(statistics, sizes)
        draws *= units * (m * (n + 1) / n)
        if self._is_standardised():
            # The columns were standardised without the new row. To first order that adds 4s/m to
            # T² and 2s/m to Q, where s is Q over the total variance; and E σ²/s² = 1 + 2/(m − 2).
            share = np.minimum(draws[1] / (self.columns @ self.columns), 2)
            draws *= 1 + np.outer([4, 2], share) / max(m - 2, 1)
        return draws, weights


def _unknown(reason: str) -> tuple[float, float]:
    warn(f"the limits of T² and Q are NaN: {reason}")
    return np.nan, np.nan
