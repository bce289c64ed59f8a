"""What PCR and PLS share: sources, held-out predictions, printing and truncating."""

import io
import itertools
import pickle

import dask.array as da
import dask.dataframe as dd
import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import columns, regression
from scipy import sparse
from sklearn import model_selection

from pcakit import PCR, PCRCV, PLS, PLSCV, NonFiniteError, load
from pcakit._input.on_disk import OnDisk

BOTH = pytest.mark.parametrize(("plain", "chooser"), [(PCR, PCRCV), (PLS, PLSCV)])
EDGES = [0, 7, 7, 40, 41, 90]


def batches(*members):
    return [tuple(m[a:b] for m in members) for a, b in itertools.pairwise(EDGES)]


def assert_same_fit(model, expected):
    assert model.n_components_ == expected.n_components_
    assert model.report_.rows_dropped == expected.report_.rows_dropped
    for name in ("rmsep_", "coef_", "intercept_", "coef_se_"):
        assert_allclose(getattr(model, name), getattr(expected, name), rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("chooser", [PCRCV, PLSCV])
@pytest.mark.parametrize(
    ("cv", "p"),
    [
        (4, 6),
        (4, 520),
        (model_selection.KFold(3, shuffle=True, random_state=0), 6),
        (model_selection.TimeSeriesSplit(3), 6),
    ],
)
def test_a_list_of_batches_is_split_as_its_rows_would_be(chooser, cv, p):
    (X, y), w = regression(90, p), np.arange(90.0) % 5
    X[5], X[8, 1], y[41] = np.inf, np.nan, np.nan
    ours, expected = (chooser(4, cv=cv, scale=True, missing="drop") for _ in range(2))
    assert_same_fit(ours.fit(batches(X, y, w)), expected.fit(X, y, w))
    assert ours.report_.rows_dropped == 2
    assert_allclose(ours.cv_predictions(batches(X, y, w)), expected.cv_predictions(X, y, w))


@pytest.mark.parametrize("chooser", [PCRCV, PLSCV])
def test_dask_collections(chooser):
    X, y = regression(90, 4)
    expected = chooser(cv=5).fit(X, y)
    lazy = da.from_array(X, (25, 2)), da.from_array(y, 25)
    assert_same_fit(chooser(cv=5).fit(*lazy), expected)
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcd")).assign(y=y), npartitions=4)
    model = chooser(cv=5).fit(frame, "y")
    assert_same_fit(model, expected)
    assert list(model.feature_names_in_) == list("abcd")
    assert_allclose(model.cv_predictions(frame, "y"), expected.cv_predictions(X, y))


def test_a_splitter_of_batches_gets_y_and_the_groups():
    X, y = regression(90, 4)
    classes, groups = (y > np.median(y)) * 1.0, np.arange(90) % 9
    ours, expected = (PLSCV(cv=model_selection.StratifiedGroupKFold(3)) for _ in range(2))
    ours.fit(batches(X, classes), groups=groups)
    assert_same_fit(ours, expected.fit(X, classes, groups=groups))


class Shrinking(list):
    def __iter__(self):
        yield from self[:]
        self.pop()


def test_sources_that_cannot_be_split():
    X, y = regression(90, 4)
    gap = np.where(np.arange(90) == 9, np.nan, y)
    model = PLSCV().fit(X, y)
    for source, options, error, message in (
        (iter(batches(X, y)), {}, ValueError, "can be read again"),
        (Shrinking(batches(X, y)), {}, ValueError, "other rows when it was read again"),
        (batches(X, gap), {}, NonFiniteError, "in batch 2: y has a missing value .* row 2"),
        (batches(X, y), {"groups": "site"}, ValueError, "groups must be an array"),
        (batches(X, y), {"groups": np.arange(9)}, ValueError, "groups has 9"),
    ):
        with pytest.raises(error, match=message):
            model.fit(source, **options)
    with pytest.raises(ValueError, match="one row at a time needs the rows in memory"):
        PLSCV(cv="loo").fit(batches(X, y))
    assert_same_fit(model, PLSCV().fit(X, y))


@pytest.mark.parametrize("cv", [4, "loo"])
def test_a_bad_weight_is_placed_among_all_rows(cv):
    w = np.where(np.arange(90) == 70, -1, 1.0)
    with pytest.raises(ValueError, match=r"^weights must .* row 70 has"):
        PLSCV(cv=cv).fit(*regression(90), w)


def test_splits_that_cannot_be_made_again():
    (X, y), cv = regression(), model_selection.KFold(3)
    with pytest.raises(ValueError, match="iterator that was read before"):
        PLSCV(cv=cv.split(X)).fit(X, y).cv_predictions(X, y)
    model = PLSCV(cv=cv).fit(X, y)
    model.save(file := io.BytesIO())
    loaded = load(io.BytesIO(file.getvalue()))
    with pytest.raises(ValueError, match="give cv again"):
        loaded.cv_predictions(X, y)
    assert_allclose(loaded.set_params(cv=cv).cv_predictions(X, y), model.cv_predictions(X, y))


@BOTH
@pytest.mark.parametrize("cv", [4, "loo"])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(
    ("p", "form"), [(5, np.asarray), (60, np.asarray), (520, sparse.csc_array)]
)
def test_held_out_predictions(plain, chooser, cv, scale, p, form):
    X, y = regression(16, p)
    Y = columns(y, X[:, 0] + np.sin(y))
    model = chooser(3, cv=cv, scale=scale).fit(form(X), Y)
    found, size = model.cv_predictions(form(X), Y), model.n_components_
    folds = 16 if cv == "loo" else cv
    assert_allclose(
        found, model_selection.cross_val_predict(plain(size, scale=scale), X, Y, cv=folds)
    )
    assert_allclose(np.sqrt(np.mean((found - Y) ** 2)), model.rmsep_[size])


@pytest.mark.parametrize("cv", [3, "loo"])
def test_rows_that_are_left_out_have_no_prediction(cv):
    (X, y), w = regression(30), np.r_[0, np.ones(29)]
    X[4, 0] = y[7] = np.nan
    found = (
        PLSCV(cv=cv, missing="drop").fit(X.astype("f"), y, w).cv_predictions(X.astype("f"), y, w)
    )
    assert found.dtype == "f"
    assert np.flatnonzero(np.isnan(found)).tolist() == [0, 4, 7]


def test_rows_that_are_tested_twice_or_never():
    (X, y), rows = regression(30), np.arange(30)
    splits = [(rows[:15], rows[15:25]), (rows[5:20], rows[20:])]
    model = PLSCV(2, cv=splits).fit(X, y)
    a, b = (PLS(model.n_components_).fit(X[i], y[i]).predict(X) for i, _ in splits)
    expected = np.r_[[np.nan] * 15, a[15:20], (a + b)[20:25] / 2, b[25:]]
    assert_allclose(model.cv_predictions(X, y), expected)
    with pytest.raises(ValueError, match="features"):
        model.cv_predictions(X[:, 1:], y)


@pytest.mark.parametrize("chooser", [PCRCV, PLSCV])
def test_printing_gives_the_size_and_its_error(chooser):
    model = chooser(4).fit(*regression())
    size = model.n_components_
    for text in (str(model), model._repr_html_()):
        assert f"{size} of 4 components chosen, RMSEP {model.rmsep_[size]:.6g}" in text


@BOTH
@pytest.mark.parametrize("p", [60, 600])
def test_a_very_distant_row_costs_wide_folds_no_digits(plain, chooser, p):
    X, y = regression(20, p)
    X[4] *= 1e11
    train, test = np.arange(8, 20), np.arange(5, 8)
    model = chooser(3, cv=[(train, test)]).fit(X, y)
    errors = [y[test] - plain(k).fit(X[train], y[train]).predict(X[test]) for k in range(4)]
    assert_allclose(model.rmsep_, np.sqrt(np.mean(np.square(errors), axis=1)), rtol=1e-9)


@BOTH
@pytest.mark.parametrize("shape", [(50, 5), (20, 600)])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("k", [0, 2, 5])
def test_truncating_is_fitting_fewer(plain, chooser, shape, scale, k):
    X, y = regression(*shape)
    Y, w = columns(y, X[:, 0] + np.sin(y)), np.linspace(0.5, 2, len(y))
    whole = pickle.loads(pickle.dumps(plain(scale=scale).fit(X, Y, w)))
    ours, expected = whole.truncate(k), plain(k, scale=scale).fit(X, Y, w)
    assert ours.get_params() == expected.get_params()
    assert whole.n_components_ == min(shape)
    for view in (
        lambda m: m.coef_path_,
        lambda m: m.predict(X),
        lambda m: m.predict_interval(X, target=1),
        lambda m: m.summary(X, Y, sample_weight=w, target=1).to_frame(),
        lambda m: m.summary(target=0).components.to_frame(),
        lambda m: m.pca_.explained_variance_ratio_ if plain is PCR else m.vip_,
    ):
        assert_allclose(view(ours), view(expected), rtol=1e-6, atol=1e-11)


@BOTH
def test_a_truncated_model_stands_alone(plain, chooser):
    X, y = regression()
    smaller = chooser().fit(X, y).truncate(1)
    assert type(smaller) is plain
    assert_allclose(smaller.coef_, plain(1).fit(X, y).coef_)
    continued = plain(4).partial_fit(X[:90], y[:90]).truncate(2).partial_fit(X[90:], y[90:])
    assert_allclose(continued.coef_, plain(2).fit(X, y).coef_)
    for k in (2, -1, 0.5):
        with pytest.raises(ValueError, match="between 0 and 1"):
            smaller.truncate(k)


@BOTH
@pytest.mark.parametrize("cv", [4, "loo"])
@pytest.mark.parametrize("shape", [(40, 5), (12, 40), (12, 520)])
def test_divisors_are_a_change_of_units(plain, chooser, cv, shape):
    X, y = regression(*shape)
    X[:, 1] = 3
    frame, divisors = pd.DataFrame(X).add_prefix("x"), np.geomspace(0.2, 5, shape[1])
    scale = pd.Series(divisors, frame.columns).mask(frame.columns == "x1", 0)[::-1]
    ours, expected = (
        chooser(3, cv=cv, scale=scale).fit(frame, y),
        chooser(3, cv=cv).fit(X / divisors, y),
    )
    ours.save(file := io.BytesIO())
    ours = load(io.BytesIO(file.getvalue()))
    assert_allclose(ours.rmsep_, expected.rmsep_)
    assert_allclose(ours.coef_se_ * divisors, expected.coef_se_, atol=1e-12)
    assert_allclose(ours.cv_predictions(frame, y), expected.cv_predictions(X / divisors, y))
    streamed = plain(ours.n_components_, scale=scale).partial_fit(frame, y)
    for model in (ours, streamed):
        assert_allclose(model.coef_ * divisors, expected.coef_, atol=1e-12)
    with pytest.raises(ValueError, match="column 0 is 0, but the column is not constant"):
        plain(2, scale=np.r_[0, divisors[1:]]).fit(X, y)


@pytest.mark.parametrize("cv", [4, "loo", model_selection.KFold(3, shuffle=True, random_state=0)])
def test_data_on_disk(cv, tmp_path, monkeypatch):
    monkeypatch.setattr(OnDisk, "block_bytes", 1000)
    X, y = regression(90)
    expected = PLSCV(cv=cv).fit(X, y)
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        stored = file.create_dataset("X", data=X)
        model = PLSCV(cv=cv).fit(stored, y)
        assert_same_fit(model, expected)
        assert_allclose(model.cv_predictions(stored, y), expected.cv_predictions(X, y))
        assert_allclose(model.scores(stored), expected.scores(X), atol=1e-12)
