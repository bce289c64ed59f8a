"""Which of a regression's tests and intervals hold when it is on components."""

from __future__ import annotations

import dataclasses

import numpy as np

from .._base import Array, pd, special
from .._pca import component_labels
from .component_model import ComponentModel, loadings_of
from .inference import FEW_ROWS_NOTE, SummaryRequest, summarise
from .jackknife import Jackknife
from .latent import LatentAxes
from .least_squares import lengths, residual_scale
from .noise import estimates_root
from .residuals import within_rounding
from .summary import Summary

#: With a tenth more variance than was allowed for, a 95% interval still covers 94%.
_HARMLESS_VARIANCE = 0.1
#: Cross-validation does not keep by chance a component whose effect is this many times σ.
_CLEAR_EFFECT = 4


def score_labels(model: ComponentModel) -> list[str]:
    return component_labels(len(model.path), "LV" if model.supervised else "PC")


def _name(model: ComponentModel) -> str:
    return "PLS" if model.supervised else "PCR"


def summarise_components(model: ComponentModel, request: SummaryRequest) -> Summary:
    target, cov_type, linear = request.target, request.cov_type, model.linear
    by_jackknife = model.jackknife is not None and cov_type == "nonrobust"
    # The jackknife tests the method's own coefficients, which dependent columns leave well defined.
    undetermined = model.undetermined
    if undetermined is None or by_jackknife:
        undetermined = np.zeros(1 + len(linear.centre), dtype=bool)
    whole, noise = summarise(linear, request, undetermined)
    notes = whole.notes

    # Back from x to the scores: γ = loadings·(scale·β), and the constant is the value at the mean.
    null = model.axes.score_deviation == 0
    axes = loadings_of(model.axes) * model.axes.scale * ~null[:, None]
    params: Array = np.r_[linear.centre_value[target], axes @ linear.coefficients[target]]
    of_x = estimates_root(linear)
    root = np.vstack([np.eye(1, of_x.shape[1]) * of_x[0, 0], axes @ of_x[1:]])
    on_scores = noise.covariance_root(root)
    on_scores[1:][null | model.supervised] = np.nan
    untested = within_rounding(linear, target, params, root)
    if (few := noise.on_few_rows(root)).any():
        untested |= few
        whole.f_untested |= bool(few[1:].any())
        if FEW_ROWS_NOTE not in notes:
            notes.append(FEW_ROWS_NOTE)
    if null.any():
        notes.append("Null components are only rounding, so they are left out and have no test.")

    # Only as least squares is a PLS linear in y, which the usual errors and counts assume.
    nonlinear = model.supervised and model.undetermined is None and not null.all()
    if model.supervised and len(null):
        whole.f_untested |= nonlinear or model.jackknife is not None
        notes.append("The components were made to predict y, so they have no error or test.")
        if nonlinear:
            notes.append(
                "Each counts as one degree of freedom but uses more, so F has no test, and the "
                "residual error, adjusted R-squared, AIC and BIC flatter the fit."
            )
    elif model.jackknife is not None and len(null):
        untested[1:] = whole.f_untested = True
        notes.append(
            "The components were kept because they predict y, so neither they nor F have a test."
        )
    whole.components = dataclasses.replace(
        whole,
        params=pd.Series(params, index=["const", *score_labels(model)], dtype=float),
        covariance_root=on_scores,
        untested=untested,
    )

    if model.jackknife is not None and by_jackknife:
        return _by_jackknife(whole, model, model.jackknife, target)
    if nonlinear:
        whole.untested, whole.covariance_root = True, np.full_like(whole.covariance_root, np.nan)
        advice = "Leave out cov_type for" if model.jackknife else "PLSCV gives"
        notes.append(
            "The components move with the noise in y, so no formula gives the coefficients' "
            f"errors. {advice} those of the jackknife."
        )
    elif model.jackknife is not None:
        whole.untested = True
        notes.append(
            f"{cov_type} errors take the components as given, so single variables have no test. "
            "Leave out cov_type for the jackknife's, which allow for unequal variances too."
        )
    elif model.undetermined is None:
        whole.untested = True
        notes.append(
            "Leaving components out biases the coefficients by more than their errors show, so "
            "single variables have no test or interval. "
            f"{_name(model)}CV tests them by its jackknife."
        )
    return whole


def _by_jackknife(
    whole: Summary, model: ComponentModel, jackknife: Jackknife, target: int
) -> Summary:
    errors, notes = jackknife.errors[target], whole.notes
    root = errors[:, None] if jackknife.root is None else jackknife.root[target]
    t_errors = None
    untested = whole.untested | (errors == 0) | np.r_[False, model.linear.design.norms == 0]
    if model.linear.design.rank == 0:
        untested[:] = True
        notes.append("No component was chosen, so every coefficient is 0 and none has a test.")
    elif jackknife.folds == 0:
        untested[:] = True
        notes.append(
            "The splits are not known to hold out each row once and train on all the others, so "
            "the jackknife has no test."
        )
    else:
        notes.append(
            f"Variables are tested by the jackknife over {jackknife.folds} folds. It tests their "
            f"coefficients in a {_name(model)} of this size, not their effects with the others "
            "held fixed."
        )
        if jackknife.standardised is not None:
            t_errors = np.append(errors[0], jackknife.standardised[target])
            notes.append(
                "As in R's jack.test, t is that of the standardised coefficient, so near the limit "
                "a test may disagree with its interval."
            )
        if untested.any():
            notes.append("An estimate that the folds do not move, beyond rounding, has no test.")
    if jackknife.folds and np.isnan(errors[0]):
        notes.append("The saved model has no jackknife error for the intercept; fit it again.")
    if jackknife.root is None:
        notes.append("The model keeps the jackknife's variances, but not its covariances.")
    return dataclasses.replace(
        whole,
        cov_type="jackknife",
        covariance_root=root,
        variances_only=jackknife.root is None,
        t_errors=t_errors,
        df_jackknife=max(jackknife.folds - 1, 0),
        untested=untested,
    )


def corrected_intervals(
    frame: pd.DataFrame, model: ComponentModel, target: int, alpha: float
) -> pd.DataFrame:
    """Widen or remove the least-squares intervals in `frame`, to allow for components left out."""
    sigma, degrees = residual_scale(model.linear, target)
    needs_last = (np.abs(_effects(model, target)[-1:]) > _CLEAR_EFFECT * sigma).all()
    if model.undetermined is not None and (model.rmsep is None or needs_last):
        return frame
    frame[["mean_ci_lower", "mean_ci_upper"]] = np.nan
    cause = "Leaving components out" if model.undetermined is None else "Choosing the size by y"
    notes = frame.attrs["notes"] = [f"{cause} biases the mean, so it has no interval."]

    if not sigma > 0 or _hidden_variance(model, target) <= _HARMLESS_VARIANCE:
        return _without_pls_errors(frame, model)
    margin: Array | float = np.nan
    if model.target_rmsep is None:
        notes.append(
            "Too few rows fix the components, so new rows err by more than the residuals show and "
            f"have no interval. A fit of {_name(model)}CV takes one from its held-out errors."
        )
    else:
        # The held-out variance in excess of the noise replaces mean_se², where it is the larger.
        noise = model.linear.count / model.linear.weight
        beyond = (model.target_rmsep[target] / sigma) ** 2 - noise
        extra = np.maximum(beyond - (frame["mean_se"].to_numpy() / sigma) ** 2, 0)
        margin = np.hypot(
            (frame["obs_ci_upper"].to_numpy() - frame["obs_ci_lower"].to_numpy()) / 2,
            special.stdtrit(degrees, alpha / 2) * sigma * np.sqrt(extra),
        )
    frame["obs_ci_lower"], frame["obs_ci_upper"] = frame["mean"] - margin, frame["mean"] + margin
    return _without_pls_errors(frame, model)


def _without_pls_errors(frame: pd.DataFrame, model: ComponentModel) -> pd.DataFrame:
    """`mean_se` takes the components as given, but those of a PLS move with the noise in y."""
    if model.supervised and model.undetermined is None:
        frame["mean_se"] = np.nan
    return frame


def _effects(model: ComponentModel, target: int) -> Array:
    """Qᵀy, for the components that are not null."""
    axes = model.axes
    slopes = loadings_of(axes) @ (axes.scale * model.linear.coefficients[target])
    return np.asarray((slopes * axes.singular_values)[axes.score_deviation > 0])


def _hidden_variance(model: ComponentModel, target: int) -> float:
    """Roughly how much more new rows' errors vary than the residuals show, as a share of σ².

    The kept axes lean towards the training rows' noise. With θ₁ the variance that was left out, a
    new row's score falls short by the share θ₁ / (n·λ), which takes that much off its effect on y.
    And new rows vary more along the other axes, by 2·θ₂ / (θ₁·n·λ) for each one kept.

    PLS fits no more of the noise than least squares does, whose p columns hide the share 2·p / n.
    """
    pca, linear = model.axes, model.linear
    sigma, degrees = residual_scale(linear, target)
    if isinstance(pca, LatentAxes):
        return 2 * (len(linear.centre) - linear.design.rank) / degrees if linear.design.rank else 0
    used = pca.score_deviation > 0
    shortfall = (pca.residual_deviation / pca.score_deviation[used]) ** 2 / degrees
    effects = _effects(model, target) / (sigma * np.sqrt(linear.count))
    spill = 2 * shortfall.sum() / max(pca.residual_degrees, 1)
    return float(lengths(effects * shortfall) ** 2 + spill)
