"""A regression's summary: the statistics that follow from the fit, and how they print."""

from __future__ import annotations

import dataclasses
import functools
import html
from collections.abc import Hashable

import numpy as np

from .._base import Array, pd, probability, special
from .least_squares import lengths

#: With this many degrees of freedom, t is the normal distribution.
_NORMAL_DEGREES = 1e300


@dataclasses.dataclass(repr=False, eq=False)
class Summary:
    """The result of `summary()`. Its names mean what they do in statsmodels.

    Attributes
    ----------
    params, bse, tvalues, pvalues : Series
        The intercept comes first, as ``const``. Robust errors use the normal distribution, and
        the jackknife uses t with one degree of freedom fewer than its folds.
    rsquared, rsquared_adj, fvalue, f_pvalue, llf, aic, bic, ssr, scale : float
    nobs, df_model, df_resid : int
    condition_number : float
        Of the centred columns scaled to length 1, so that units and means do not affect it.
    durbin_watson, jarque_bera, jarque_bera_pvalue, omnibus, omnibus_pvalue, skew, kurtosis
        Of the residuals; None unless the summary was given the data.
    components : Summary or None
        For PCR, the same for the regression on the scores.
    notes : list of str
        Why anything is NaN.
    """

    # Pickles hold these by name, so none may be renamed, and a new one needs a default.
    title: str
    target: Hashable
    params: pd.Series[float]
    covariance_root: Array
    cov_type: str
    nobs: int
    df_model: int
    df_resid: int
    residual_norm: float
    log_weight: float
    rsquared: float
    fvalue: float
    scaled_inverse_root: Array | None  # None if columns are dependent
    notes: list[str]
    durbin_watson: float | None = None
    jarque_bera: float | None = None
    jarque_bera_pvalue: float | None = None
    omnibus: float | None = None
    omnibus_pvalue: float | None = None
    skew: float | None = None
    kurtosis: float | None = None
    components: Summary | None = None
    untested: Array | bool = False  # which estimates have an error, but no test or interval
    f_untested: bool = False
    df_jackknife: int = 0
    t_errors: Array | None = None  # what t divides by, if that is not bse
    variances_only: bool = False  # the root gives each error, but no covariance

    @functools.cached_property
    def _errors(self) -> Array:
        return lengths(self.covariance_root)

    def _where_tested(self, values: Array) -> Array:
        return np.where(self.untested, np.nan, values)

    @property
    def _ratios(self) -> Array:
        errors = self._errors if self.t_errors is None else self.t_errors
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._where_tested(self.params.to_numpy() / errors)

    def _labelled(self, values: Array) -> pd.Series[float]:
        return pd.Series(values, index=self.params.index, copy=False)

    @property
    def bse(self) -> pd.Series[float]:
        return self._labelled(self._errors.copy())

    @property
    def tvalues(self) -> pd.Series[float]:
        return self._labelled(self._ratios)

    @property
    def _degrees(self) -> float:
        exact = {"nonrobust": self.df_resid, "jackknife": self.df_jackknife}
        return exact.get(self.cov_type, _NORMAL_DEGREES) or np.nan

    @property
    def pvalues(self) -> pd.Series[float]:
        return self._labelled(2 * special.stdtr(self._degrees, -np.abs(self._ratios)))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """The lower (column 0) and upper (column 1) limits at level 1 - alpha."""
        quantile = -special.stdtrit(self._degrees, probability("alpha", alpha) / 2)
        margin = self._where_tested(quantile * self._errors)
        limits = self.params.to_numpy()[:, None] + np.outer(margin, [-1, 1])
        return pd.DataFrame(limits, index=self.params.index)

    def cov_params(self) -> pd.DataFrame:
        """The covariance matrix of the estimates."""
        root, labels = self.covariance_root, self.params.index
        covariance = root @ root.T
        if self.variances_only:
            covariance[~np.eye(len(labels), dtype=bool)] = np.nan
        return pd.DataFrame(covariance, index=labels, columns=labels)

    @functools.cached_property
    def condition_number(self) -> float:
        if self.scaled_inverse_root is None:
            return np.inf
        if self.scaled_inverse_root.size == 0:
            return np.nan
        singular = np.linalg.svd(self.scaled_inverse_root, compute_uv=False)
        return float(singular[0] / singular[-1])

    @property
    def ssr(self) -> float:
        return float(self.residual_norm) * float(self.residual_norm)

    @property
    def scale(self) -> float:
        return self.ssr / (self.df_resid or np.nan)

    @property
    def rsquared_adj(self) -> float:
        return 1 - (1 - self.rsquared) * (self.df_model + self.df_resid) / (self.df_resid or np.nan)

    @property
    def f_pvalue(self) -> float:
        if self.f_untested:
            return np.nan
        return float(special.fdtrc(self.df_model, self.df_resid, np.maximum(self.fvalue, 0)))

    @property
    def llf(self) -> float:
        if self.df_resid <= 0 or np.isnan(self.rsquared):
            return np.nan
        log_norm = np.log(self.residual_norm) if self.residual_norm > 0 else -np.inf
        per_row = 2 * log_norm + 1 + np.log(2 * np.pi / self.nobs)
        return float(self.log_weight - self.nobs * per_row) / 2

    @property
    def aic(self) -> float:
        return 2 * (self.nobs - self.df_resid) - 2 * self.llf

    @property
    def bic(self) -> float:
        return float(np.log(self.nobs)) * (self.nobs - self.df_resid) - 2 * self.llf

    def to_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The coefficient table."""
        name = "z" if self.cov_type.startswith("HC") else "t"
        values = np.column_stack(
            [self.params, self.bse, self.tvalues, self.pvalues, self.conf_int(alpha)]
        )
        columns = ["coef", "std err", name, f"P>|{name}|", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
        return pd.DataFrame(values, index=self.params.index, columns=columns)

    def _facts(self) -> list[tuple[str, str]]:
        facts = {
            "Dep. Variable": self.target,
            "R-squared": self.rsquared,
            "No. Observations": self.nobs,
            "Adj. R-squared": self.rsquared_adj,
            "Df Residuals": self.df_resid,
            "F-statistic": self.fvalue,
            "Df Model": self.df_model,
            "Prob (F-statistic)": self.f_pvalue,
            "Covariance Type": self.cov_type,
            "Log-Likelihood": self.llf,
            "Cond. No. (scaled)": self.condition_number,
            "AIC": self.aic,
            "Residual Std. Error": self.residual_norm / np.sqrt(self.df_resid or np.nan),
            "BIC": self.bic,
            "Omnibus": self.omnibus,
            "Jarque-Bera (JB)": self.jarque_bera,
            "Prob(Omnibus)": self.omnibus_pvalue,
            "Prob(JB)": self.jarque_bera_pvalue,
            "Skew": self.skew,
            "Durbin-Watson": self.durbin_watson,
            "Kurtosis": self.kurtosis,
        }
        return [
            (f"{name}:", f"{value:.5g}" if isinstance(value, float) else str(value))
            for name, value in facts.items()
            if value is not None
        ]

    def _tables(self) -> list[pd.DataFrame]:
        layouts = ["{:.5g}", "{:.4g}", "{:.3f}", "{:.3f}", "{:.4g}", "{:.4g}"]
        frames = [summary.to_frame() for summary in (self, self.components) if summary]
        return [
            pd.DataFrame({c: frame[c].map(f.format) for c, f in zip(frame, layouts, strict=True)})
            for frame in frames
        ]

    def __repr__(self) -> str:
        tables = [table.to_string(max_rows=100, col_space=10) for table in self._tables()]
        width = max(78, *(len(table.partition("\n")[0]) for table in tables))
        cells = [name + value.rjust(width // 2 - 2 - len(name)) for name, value in self._facts()]
        facts = ["    ".join(cells[i : i + 2]) for i in range(0, len(cells), 2)]
        rule = "=" * width
        body = f"\n{'-' * width}\n".join(tables)
        title = f"{self.title} Results".center(width).rstrip()
        return "\n".join([title, rule, *facts, rule, body, rule, *self.notes])

    def _repr_html_(self) -> str:
        cells = [f"<th>{name}</th><td>{html.escape(value)}</td>" for name, value in self._facts()]
        facts = "".join(f"<tr>{''.join(cells[i : i + 2])}</tr>" for i in range(0, len(cells), 2))
        tables = "".join(table.to_html(max_rows=100) for table in self._tables())
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        head = f"<table><caption>{html.escape(self.title)} Results</caption>{facts}</table>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{head}{tables}{notes}</div>'
