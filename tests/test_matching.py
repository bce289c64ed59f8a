"""Rows keep their targets and weights, and columns their labels, on every route."""

import copy
import os
import pickle
import threading

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from reference import factors
from scipy import sparse

import pcakit
from pcakit import PCA, LinearRegression, Moments

FRAME = pd.DataFrame(factors(400, 3), columns=list("abc")).assign(w=1.0 + np.arange(400) % 3)
FRAME["y"] = FRAME["a"] - 3 * FRAME["b"] + np.sin(np.arange(400))
X, Y, W = FRAME[["a", "b", "c"]], FRAME["y"], FRAME["w"]
MODEL, AXES = LinearRegression().fit(X, Y, W), PCA(2).fit(X)

#: Each gives numbers that depend on the weights.
WEIGHTED = {
    "fit": lambda X, w, **options: LinearRegression(**options).fit(X, Y, w).coef_,
    "partial_fit": lambda X, w, **options: PCA(**options).partial_fit(X, None, w).mean_,
    "cov": lambda X, w, **options: pcakit.cov(X, w, **options),
    "moments": lambda X, w, **options: Moments(X, w, **options).mean,
    "score": lambda X, w, **options: copy.copy(MODEL).set_params(**options).score(X, Y, w),
    "pca score": lambda X, w, **options: copy.copy(AXES).set_params(**options).score(X, None, w),
    "interval": lambda X, w: MODEL.predict_interval(X, sample_weight=w),
}


@pytest.mark.parametrize("name", WEIGHTED)
def test_weights_are_read_alike_everywhere(name):
    call = WEIGHTED[name]
    expected = call(X, W.to_numpy())
    assert_allclose(call(X.assign(w=W), "w"), expected)
    assert_allclose(call(pd.concat([X, W.rename(7)], axis=1), 7), expected)
    assert_allclose(call(X, W.to_frame()), expected)
    for number in (2, 2.0, np.float32(2)):
        assert_allclose(call(X, number), call(X, np.full(400, 2)))
    for bad, message in (
        (W[::-1], "different indexes"),
        (W.to_numpy()[:1], "400 rows"),
        (W - 2, "not negative"),
        (W.where(W > 1), "NaN"),
        (W * np.inf, "finite"),
    ):
        with pytest.raises(ValueError, match=message):
            call(X, bad)


@pytest.mark.parametrize("name", [name for name in WEIGHTED if name != "interval"])
def test_rows_without_a_weight_do_not_count(name):
    call, weights = WEIGHTED[name], W.where(W > 1, 0)
    expected = call(X, weights)
    assert_allclose(call(X, W.where(W > 1), missing="drop"), expected)
    assert_allclose(call(X.where(W > 1, np.inf), weights), expected)


def test_an_integer_names_a_labelled_column():
    numbered = FRAME.set_axis(range(5), axis=1)
    for rows in (numbered, iter([numbered]), dd.from_pandas(numbered, 3)):
        assert_allclose(LinearRegression().fit(rows, 4, 3).coef_, MODEL.coef_)
    for rows in (iter([numbered]), dd.from_pandas(numbered, 3)):
        with pytest.raises(ValueError, match="no column 9"):
            PCA().fit(rows, sample_weight=9)


@pytest.mark.parametrize("name", WEIGHTED)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_number_is_every_weight_of_an_array(name, form):
    call, rows = WEIGHTED[name], form(X.to_numpy())
    for number in (1, 2, np.int64(2), 2.0):
        assert_allclose(call(rows, number), call(rows, np.full(400, number)))


def test_an_integer_is_every_weight_of_arrays_in_any_source():
    rows = FRAME.to_numpy()
    assert LinearRegression().fit(rows, 4, 3).n_features_in_ == 4
    assert_allclose(pcakit.cov(iter([rows]), 2), np.cov(np.r_[rows, rows].T))


@pytest.mark.parametrize("batch", [(X, 0, 400), (X, Y, 2.0), (X, np.int64(1))])
@pytest.mark.parametrize("model", [PCA(), LinearRegression()], ids=repr)
def test_a_bare_number_in_a_batch(model, batch):
    with pytest.raises(ValueError, match="bare number"):
        model.fit(iter([batch]))


def test_targets_are_held_to_labels_that_come_late():
    targets = FRAME[["y", "w"]]
    with pytest.raises(ValueError, match=r"columns of y.*another order"):
        LinearRegression().fit([(X, targets.to_numpy()), (X, targets), (X, targets[["w", "y"]])])


def counted(reads):
    def read(top):
        reads.append(top)
        return FRAME[top : top + 50].assign(key=lambda rows: rows.index)

    return dd.from_map(read, range(0, 400, 50), meta=FRAME[:0].assign(key=0))


KEYS = dd.from_pandas(pd.DataFrame({"key": np.arange(400)[::-1]}), 8)
STEPS = {
    "none": lambda rows: rows,
    "filter": lambda rows: rows[rows["w"] > 0],
    "merge": lambda rows: rows.merge(KEYS, on="key"),
    "shuffle": lambda rows: rows.shuffle("key", ignore_index=True),
}


@pytest.mark.parametrize("step", STEPS)
def test_dask_reads_x_y_and_weights_together(step):
    reads = []
    rows = STEPS[step](counted(reads))
    x, y, w = rows[list(X)], rows["y"], rows["w"]
    assert_allclose(LinearRegression().fit(x, y, w).coef_, MODEL.coef_)
    assert len(reads) == 8
    assert_allclose(
        MODEL.summary(x, y, "HC1", sample_weight=w).bse,
        MODEL.summary(X, Y, "HC1", sample_weight=W).bse,
    )
    assert_allclose(AXES.score(x, None, w), AXES.score(X, None, W))
    assert len(reads) == 24


@pytest.mark.parametrize("step", STEPS)
def test_rows_in_memory_beside_dask_are_matched_or_refused(step):
    rows = STEPS[step](counted([]))
    held = rows.compute()
    x = held[list(X)]
    for call in (
        lambda: LinearRegression().fit(x, rows["y"], held["w"]).coef_,
        lambda: LinearRegression().fit(x.to_numpy(), held["y"], rows["w"]).coef_,
        lambda: LinearRegression().fit(x, rows["y"].to_dask_array(), rows["w"].values).coef_,
        lambda: MODEL.summary(rows[list(X)], held["y"], sample_weight=held["w"]).params[1:],
    ):
        if step in ("merge", "shuffle"):
            with pytest.raises(ValueError, match="shuffle"):
                call()
        else:
            assert_allclose(call(), MODEL.coef_)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("arrays", [(True, True), (True, False), (False, True)])
def test_dask_arrays_from_a_frame_are_matched_or_refused(step, arrays):
    def fit(rows):
        pair = zip((rows[list(X)], rows["y"]), arrays, strict=True)
        return LinearRegression().fit(*(v.to_dask_array() if array else v for v, array in pair))

    rows = STEPS[step](counted([]))
    if step in ("merge", "shuffle"):
        with pytest.raises(ValueError, match="separate shuffles"):
            fit(rows)
        rows = rows.persist()
    assert_allclose(fit(rows).coef_, LinearRegression().fit(X, Y).coef_)


@pytest.mark.parametrize(
    "call",
    [
        AXES.score,
        AXES.score_samples,
        AXES.transform,
        MODEL.predict,
        Moments(X).update,
    ],
)
def test_dask_labels_are_checked(call):
    with pytest.raises(ValueError, match="another order"):
        call(dd.from_pandas(X[["c", "b", "a"]], 2))


@pytest.mark.parametrize(
    "call",
    [
        AXES.outliers,
        AXES.reconstruction_error,
        lambda rows: AXES.project(rows, 0),
        MODEL.predict_interval,
    ],
)
def test_dask_columns_are_picked_by_name(call):
    found = call(dd.from_pandas(X[["c", "b", "a"]], 2))
    assert_allclose(np.asarray(found, float), np.asarray(call(X), float), atol=1e-9)


@pytest.mark.parametrize("container", ["pandas", "polars"])
def test_lazy_transforms_keep_the_output_setting_of_the_call(container):
    rows = dd.from_pandas(X, 3)
    with sklearn.config_context(transform_output=container):
        frame, array, stream = map(AXES.transform, (rows, rows.to_dask_array(), iter([X])))
    expected = pd.DataFrame(AXES.transform(X), columns=["pca0", "pca1"])
    pd.testing.assert_frame_equal(frame.compute(), expected)
    assert_allclose(array.compute(), expected)
    assert type(next(stream)).__module__.startswith(container)
    lazy = AXES.transform(rows)
    with sklearn.config_context(transform_output=container):
        assert isinstance(lazy.compute(scheduler="sync"), np.ndarray)


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize(("make", "method"), [(Moments, "update"), (PCA, "partial_fit")])
def test_threads_that_add_rows_lose_none(make, method):
    rows, total = factors(300, 40), make()
    add = getattr(total, method)
    threads = [threading.Thread(target=lambda: [add(rows) for _ in range(100)]) for _ in range(4)]
    for thread in threads:
        thread.start()
    if (child := os.fork()) == 0:
        try:
            add(rows)
            os._exit(0)
        finally:
            os._exit(1)
    for thread in threads:
        thread.join()
    assert os.waitpid(child, 0)[1] == 0
    for kept in (total, copy.deepcopy(total), pickle.loads(pickle.dumps(total))):
        assert (kept.count if make is Moments else kept.n_samples_) == 120_000
