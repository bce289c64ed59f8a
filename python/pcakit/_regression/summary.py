"""A regression's summary: the statistics that follow from the fit, and how they print."""

from __future__ import annotations

import dataclasses
import functools
import html
import itertools
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from .._base import Array, pd, probability, special
from .._input import listing
from .least_squares import lengths
from .wald import FTest, is_crowded, wald

#: With this many degrees of freedom, t is the normal distribution.
_NORMAL_DEGREES = 1e300
#: These covariances have no higher rank than the degrees of freedom of their clusters or folds.
_FEW_PARTS = "cluster", "jackknife"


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
        The last two are NaN if the model's `rank_` is not known.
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
    has_intercept: bool = True
    factor_of: Mapping[Hashable, Hashable] | None = None  # by the labels of the levels
    independent_parts: int = 0  # the rows, clusters or runs of lags behind robust errors
    maxlags: int | None = None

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
        degrees = self._f_degrees if self.cov_type == "cluster" else self.df_resid
        return float(special.fdtrc(self.df_model, degrees, np.maximum(self.fvalue, 0)))

    @property
    def _f_degrees(self) -> int:
        """Those of the denominator of a test with this covariance."""
        fewer = {"cluster": max(self.independent_parts - 1, 0), "jackknife": self.df_jackknife}
        return fewer.get(self.cov_type, self.df_resid)

    @functools.cached_property
    def _terms(self) -> list[tuple[Hashable, list[int]]]:
        """Each term but the intercept, with the positions of its coefficients."""
        labels, factor_of = self.params.index.tolist(), self.factor_of or {}
        first = int(self.has_intercept and labels[0] == "const")

        def term(j: int) -> tuple[Hashable, int | None]:
            return (factor_of[labels[j]], None) if labels[j] in factor_of else (labels[j], j)

        runs = itertools.groupby(range(first, len(labels)), term)
        return [(label, list(positions)) for (label, _), positions in runs]

    def _is_crowded(self, coefficients: int) -> bool:
        parts = self.df_jackknife + 1 if self.cov_type == "jackknife" else self.independent_parts
        return is_crowded(coefficients, parts or self.nobs, self.cov_type)

    def _joint_test(self, positions: Sequence[int], ratios: Array) -> FTest:
        """Wald's test, from the t values and a root of their correlations."""
        k, degrees, t = len(positions), self._f_degrees, ratios[positions]
        singular = k > 1 and (self.variances_only or (k > degrees and self.cov_type in _FEW_PARTS))
        if np.isnan(t).any() or singular:
            return FTest(np.nan, np.nan, k, degrees)
        fvalue = float(np.square(t).max())
        if k > 1 and np.isfinite(fvalue):
            fvalue = wald(t, self.covariance_root[positions] / self._errors[positions, None]) / k
        pvalue = np.nan if self._is_crowded(k) else float(special.fdtrc(k, degrees, fvalue))
        return FTest(fvalue, pvalue, k, degrees)

    def f_test(self, terms: Hashable | Sequence[Hashable]) -> FTest:
        """The joint test that these terms are all 0, with this summary's covariance.

        `terms` is a label or a list of them: of columns, or of single coefficients in `params`.
        The result has `fvalue`, `pvalue`, `df_num` and `df_denom`. It is NaN if any of the
        coefficients has no test of its own. The p-value is NaN too if a robust covariance rests on
        too few rows or clusters for so many coefficients.
        """
        known: dict[Hashable, list[int]] = {}
        singles = [(label, [j]) for j, label in enumerate(self.params.index)]
        for label, positions in [*self._terms, *singles]:
            known.setdefault(label, []).extend(positions)
        several = pd.api.types.is_list_like(terms) and not (type(terms) is tuple and terms in known)
        wanted = list(terms) if several else [terms]  # type: ignore[arg-type]
        if not wanted:
            raise ValueError("f_test needs at least one term")
        for label in wanted:
            if not pd.api.types.is_hashable(label) or label not in known:
                raise ValueError(f"there is no term {label!r} among {listing(known)}")
        chosen = sorted({j for label in wanted for j in known[label]})
        return self._joint_test(chosen, self._ratios)

    def anova(self) -> pd.DataFrame:
        """Type II tests: for each term, the `F`, `df` and `p` of leaving it out of the whole model.

        Each row is the `f_test` of that term, so all levels of a factor are tested together. Where
        one is NaN, ``attrs["notes"]`` says why.
        """
        ratios = self._ratios
        tests = [self._joint_test(positions, ratios) for _, positions in self._terms]
        frame = pd.DataFrame(
            [(test.fvalue, test.df_num, test.pvalue) for test in tests],
            index=pd.Index([label for label, _ in self._terms], tupleize_cols=False),
            columns=["F", "df", "p"],
        )
        if frame["p"].isna().any():
            notes = frame.attrs["notes"] = list(self.notes)
            if crowded := [label for label, own in self._terms if self._is_crowded(len(own))]:
                notes.append(
                    "With these errors, there are too few rows, clusters or folds to test so many "
                    f"levels together: {listing(crowded)}."
                )
        return frame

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
        name = "z" if self._degrees == _NORMAL_DEGREES else "t"
        values = np.column_stack(
            [self.params, self.bse, self.tvalues, self.pvalues, self.conf_int(alpha)]
        )
        columns = ["coef", "std err", name, f"P>|{name}|", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
        return pd.DataFrame(values, index=self.params.index, columns=columns)

    def _facts(self) -> list[tuple[str, str]]:
        clusters = self.independent_parts if self.cov_type == "cluster" else 0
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
            "No. Clusters": clusters or None,
            "Max. Lags": self.maxlags,
        }
        return [
            (f"{name}:", f"{value:.5g}" if isinstance(value, float) else str(value))
            for name, value in facts.items()
            if value is not None
        ]

    def _tables(self) -> dict[str, pd.DataFrame]:
        """The tables of estimates as text, under their headings."""
        layouts = ["{:.5g}", "{:.4g}", "{:.3f}", "{:.3f}", "{:.4g}", "{:.4g}"]
        frames = {"Coefficients": self.to_frame()}
        if self.components:
            frames = {
                "Coefficients of the variables, in their own units": self.to_frame(),
                "Coefficients of the components": self.components.to_frame(),
            }
        return {
            heading: pd.DataFrame(
                {c: frame[c].map(f.format) for c, f in zip(frame, layouts, strict=True)}
            )
            for heading, frame in frames.items()
        }

    def __repr__(self) -> str:
        tables = {
            h: table.to_string(max_rows=100, col_space=10) for h, table in self._tables().items()
        }
        width = max(78, *(len(table.partition("\n")[0]) for table in tables.values()))
        cells = [name + value.rjust(width // 2 - 2 - len(name)) for name, value in self._facts()]
        facts = ["    ".join(cells[i : i + 2]) for i in range(0, len(cells), 2)]
        rule = "=" * width
        body = f"\n{'-' * width}\n".join(f"{h}\n{table}" for h, table in tables.items())
        title = f"{self.title} Results".center(width).rstrip()
        return "\n".join([title, rule, *facts, rule, body, rule, *self.notes])

    def _repr_html_(self) -> str:
        cells = [f"<th>{name}</th><td>{html.escape(value)}</td>" for name, value in self._facts()]
        facts = "".join(f"<tr>{''.join(cells[i : i + 2])}</tr>" for i in range(0, len(cells), 2))
        tables = "".join(
            table.to_html(max_rows=100).replace(">", f"><caption>{heading}</caption>", 1)
            for heading, table in self._tables().items()
        )
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        head = f"<table><caption>{html.escape(self.title)} Results</caption>{facts}</table>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{head}{tables}{notes}</div>'
