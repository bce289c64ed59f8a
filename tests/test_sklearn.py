"""The estimators inside scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from reference import regression
from sklearn.base import clone, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks, estimator_html_repr

from pcakit import PCA, PCR, PCRCV, PLS, PLSCV, LinearRegression


@pytest.mark.filterwarnings("ignore:.*does not inherit from", "ignore::pcakit.CollinearityWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        PCA(),
        PCA(2, scale=True, whiten=True),
        LinearRegression(),
        PCR(),
        PCRCV(cv=3),
        PLS(),
        PLSCV(cv=3),
    ],
    ids=repr,
)
def test_check_estimator(estimator):
    results = estimator_checks.check_estimator(estimator, on_fail=None, on_skip=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_global_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
    ],
)
def test_output_checks(check):
    getattr(estimator_checks, check)("PCA", PCA(2))


def test_arguments_that_only_scikit_learn_needs_change_nothing():
    X, y = regression()
    pca = PCA(2, iterated_power=0, n_oversamples=1, power_iteration_normalizer="none")
    assert_allclose(clone(pca).fit_transform(X), PCA(2).fit_transform(X))
    model = clone(LinearRegression(copy_X=False, tol=0.5))
    assert_allclose(model.fit(X, y).coef_, LinearRegression().fit(X, y).coef_)


def test_a_subclass_need_not_take_weights():
    class Doubling(PCA):
        def fit(self, X, y=None):
            return super().fit(2 * X)

    X, y = regression()
    model = make_pipeline(Doubling(2), LinearRegression()).fit(X, y)
    assert_allclose(model[0].explained_variance_, 4 * PCA(2).fit(X).explained_variance_)


def test_pipelines_and_searches():
    X, y = regression()
    search = GridSearchCV(
        make_pipeline(PCA(), LinearRegression()), {"pca__n_components": [1, 3]}
    ).fit(X, y)
    direct = GridSearchCV(PCR(), {"n_components": [1, 3]}).fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], direct.cv_results_["mean_test_score"])
    assert is_regressor(direct)
    assert "PCA" in estimator_html_repr(search)
    assert_allclose(pickle.loads(pickle.dumps(search)).predict(X), direct.predict(X))


@pytest.mark.parametrize(
    ("container", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)]
)
def test_column_transformer(container, kind):
    frame = load_wine(as_frame=True).data
    transformer = ColumnTransformer([("few", PCA(2, scale=True), list(frame)[:5])])
    result = clone(transformer.set_output(transform=container)).fit_transform(frame)
    assert isinstance(result, kind)
    assert list(result.columns) == ["few__pca0", "few__pca1"]


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("through", [clone, lambda model: pickle.loads(pickle.dumps(model))])
def test_pca_takes_routed_weights_only_when_asked(through):
    X, y = regression()
    weights = np.arange(200) % 3
    plain = make_pipeline(PCA(2), LinearRegression()).fit(X, y, sample_weight=weights)
    scores = PCA(2).fit_transform(X)
    assert_allclose(plain.predict(X), LinearRegression().fit(scores, y, weights).predict(scores))

    asked = through(PCA(2).set_fit_request(sample_weight=True))
    routed = make_pipeline(asked, LinearRegression()).fit(X, y, sample_weight=weights)
    assert_allclose(routed.predict(X), PCR(2).fit(X, y, weights).predict(X))

    renamed = through(PCA(2).set_fit_request(sample_weight="counts"))
    declined = through(LinearRegression().set_fit_request(sample_weight=False))
    make_pipeline(renamed, declined).fit(X, y, counts=weights)
    assert_allclose(renamed.mean_, np.average(X, 0, weights))
    assert_allclose(declined.coef_, LinearRegression().fit(renamed.transform(X), y).coef_)


def test_requests_are_checked():
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        PCA().set_fit_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(TypeError, match="no metadata 'groups'"):
            PCR().set_fit_request(groups=True)
        pca = PCA().set_partial_fit_request(sample_weight=True).set_score_request(sample_weight="w")
    routed = pca.get_metadata_routing()
    asked = [m.requests["sample_weight"] for m in (routed.fit, routed.partial_fit, routed.score)]
    assert asked == [False, True, "w"]


@pytest.mark.usefixtures("routing")
def test_pcrcv_takes_routed_groups_if_its_splitter_uses_them():
    X, y = regression()
    groups = np.arange(200) % 7
    routed = make_pipeline(PCRCV(cv=GroupKFold(3))).fit(X, y, groups=groups)[-1]
    assert_allclose(routed.rmsep_, PCRCV(cv=GroupKFold(3)).fit(X, y, groups=groups).rmsep_)
    outer = GridSearchCV(PCRCV(), {"cv": [3]}, cv=GroupKFold(2), error_score="raise")
    assert outer.fit(X, y, groups=groups).best_score_ > 0
