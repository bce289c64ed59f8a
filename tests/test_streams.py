"""Data that comes in batches or lives on a cluster."""

import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset
import pytest
from numpy.testing import assert_allclose
from reference import assert_promise, factors, regression, with_singular_values

import pcakit
from pcakit import PCA, PCR, PCRCV, LinearRegression, Moments, _core

X, y = regression(1000, 6)
FRAME = pd.DataFrame(X + 1e6).add_prefix("c").assign(y=y)
FEATURES = FRAME.drop(columns="y")


@pytest.fixture(params=["csv", "parquet", "duckdb", "polars", "generator", "dask", "moments"])
def source(request, tmp_path):
    """Makes a new stream of FRAME each time that it is called."""
    csv, parquet = tmp_path / "rows.csv", tmp_path / "rows.parquet"
    FRAME.to_csv(csv, index=False)
    FRAME.to_parquet(parquet, row_group_size=130)
    return {
        "csv": lambda: pd.read_csv(csv, chunksize=77),
        "parquet": lambda: pyarrow.dataset.dataset(parquet).scanner().to_reader(),
        "duckdb": lambda: duckdb.read_parquet(str(parquet)),
        "polars": lambda: pl.from_pandas(FRAME).iter_slices(300),
        "generator": lambda: (FRAME[i : i + 3] for i in range(0, 1005, 3)),
        "dask": lambda: dd.from_pandas(FRAME, npartitions=20),
        "moments": lambda: sum(Moments(FRAME[i::3]) for i in range(3)),
    }[request.param]


def test_a_stream_equals_all_of_its_rows(source):
    pd.testing.assert_frame_equal(
        PCA(3).fit(source()).loadings(), PCA(3).fit(FRAME).loadings(), rtol=1e-9
    )
    pd.testing.assert_frame_equal(pcakit.cov(source()), pcakit.cov(FRAME), rtol=1e-11)
    pd.testing.assert_series_equal(pcakit.vif(source()), pcakit.vif(FRAME), rtol=1e-11)
    for model in (LinearRegression(), PCR(3, scale=True)):
        expected = model.fit(FRAME, "y").summary().to_frame()
        pd.testing.assert_frame_equal(
            model.fit(source(), "y").summary().to_frame(), expected, rtol=1e-9
        )
        assert_allclose(model.score(source(), "y"), model.score(FEATURES, y))


@pytest.mark.parametrize("size", [1, 7, 500])
def test_a_long_ill_conditioned_stream_in_bounded_memory(size):
    rows = with_singular_values(15_000, 12, np.logspace(0, -11, 12)) + 10
    pca = PCA().fit(rows[i : i + size] for i in range(0, len(rows), size))
    assert_promise(pca, rows)
    assert pca._fit.rows.moments().root_rows < 3000


def test_partial_fit_solves_only_when_asked(monkeypatch):
    solved, solve = [], _core.fit_pca
    monkeypatch.setattr(_core, "fit_pca", lambda *args: solved.append(1) or solve(*args))
    pca = PCA(2)
    for row in X[:100]:
        pca.partial_fit(row[None])
    assert solved == []
    assert pca.transform(X).shape == (1000, pca.n_components_)
    assert solved == [1]


@pytest.mark.parametrize(
    "make", [PCA, lambda: PCA(2, scale=True), LinearRegression, lambda: PCR(2)]
)
def test_partial_fit_continues_a_fit(make):
    model, expected = make().fit(X[:400], y[:400]).partial_fit(X[400:], y[400:]), make().fit(X, y)
    name = "coef_" if hasattr(model, "coef_") else "components_"
    assert_allclose(getattr(model, name), getattr(expected, name), atol=1e-11)


def test_partial_fit_never_forgets_a_fit_silently():
    wide = factors(30, 600)
    with pytest.raises(ValueError, match="every batch to partial_fit"):
        PCA(2).fit(wide).partial_fit(wide)
    assert_promise(PCA(2).partial_fit(wide[:10]).partial_fit(wide[10:]), wide)


def test_a_failed_batch_changes_nothing():
    bad = X[:10].copy()
    bad[4, 2] = np.nan
    pca = PCA(2).partial_fit(X)
    for call in (pca.fit, pca.partial_fit):
        with pytest.raises(ValueError, match=r"in batch 1: .* column 2, first at row 4"):
            call([X, bad])
    assert pca.n_samples_ == 1000
    assert PCA(missing="drop").fit([bad, bad[4:5], X]).report_.rows_dropped == 2


def test_moments():
    left, right = Moments(FEATURES[:1]), Moments().update(FEATURES[1:])
    total = left + right + Moments()
    assert (left.count, total.count) == (1, 1000)
    pd.testing.assert_series_equal(total.mean, FEATURES.mean(), rtol=1e-15)
    pd.testing.assert_frame_equal(total.corr(), FEATURES.corr(), rtol=1e-8)
    with pytest.raises(ValueError, match="no rows"):
        Moments().cov()


def test_applying_a_model_to_a_stream_is_lazy():
    pca = PCA(2).fit(X)
    batches = iter(np.split(X, 4))
    results = pca.transform(batches)
    assert_allclose(next(results), pca.transform(X[:250]))
    assert len(list(batches)) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: PCA().fit(iter([])), "no batches"),
        (lambda s: PCA().fit_transform(s), "twice"),
        (lambda s: LinearRegression().fit(s, y), r"\(X, y\)"),
        (lambda s: LinearRegression().fit(s), "requires y"),
        (lambda s: PCRCV().fit(s, 0), "in memory"),
    ],
)
def test_what_a_stream_cannot_do(call, message):
    with pytest.raises(ValueError, match=message):
        call(iter(np.split(X, 4)))


def test_verbose_shows_progress(monkeypatch, capsys):
    import functools

    import tqdm.auto

    monkeypatch.setattr(
        tqdm.auto.tqdm,
        "__init__",
        functools.partialmethod(
            lambda self, *args, init=tqdm.auto.tqdm.__init__, **options: init(
                self, *args, **{**options, "delay": 0}
            )
        ),
    )
    PCA(verbose=True).fit(iter(np.split(X, 4)))
    assert "4 batches" in capsys.readouterr().err
    PCA(verbose=True).fit(X)
    assert "100%" in capsys.readouterr().err
    PCA().fit(X)
    assert capsys.readouterr().err == ""


def test_dask_reads_once_and_stays_lazy():
    reads = []
    rows = da.from_array(np.column_stack([X, y]), chunks=(90, -1))
    rows = rows.map_blocks(lambda block: reads.append(1) or block, meta=np.empty((0, 7)))
    features = rows[:, :6].rechunk({1: 4})
    model = LinearRegression().fit(features, rows[:, 6])
    assert len(reads) == rows.numblocks[0]
    pca = PCA(2).fit(X)
    scores, predictions = pca.transform(features), model.predict(features)
    assert len(reads) == rows.numblocks[0]
    assert_allclose(scores.compute(), pca.transform(X))
    assert_allclose(predictions.compute(), LinearRegression().fit(X, y).predict(X))
    assert_allclose(PCR(2).fit(features, y).coef_, PCR(2).fit(X, y).coef_)

    frame = dd.from_pandas(FRAME, npartitions=3)
    pca, model = PCA(2).fit(frame), LinearRegression().fit(frame[list(FEATURES)], frame["y"])
    pd.testing.assert_frame_equal(pca.scores(frame).compute(), pca.scores(FRAME))
    assert_allclose(pca.transform(frame).compute(), pca.transform(FRAME))
    assert_allclose(model.predict(frame[list(FEATURES)]).compute(), model.predict(FEATURES))


# distributed leaves the dead worker's sockets to the garbage collector.
@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_cluster_survives_a_killed_worker(tmp_path):
    marker = tmp_path / "killed"

    def kill_once(block, block_id=None):
        if block_id[0] == 11 and not marker.exists():
            marker.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    rows = da.from_array(X, chunks=(50, -1))
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        dask.config.set({"temporary-directory": str(tmp_path)}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster),
    ):
        pca = PCA(3).fit(rows.map_blocks(kill_once, meta=np.empty((0, 6))))
        scores = pca.transform(rows).compute()
        with pytest.raises(pcakit.NonFiniteError, match=r"in partition \d+"):
            pcakit.vif(rows * np.nan)
    assert int(marker.read_text()) != os.getpid()
    assert_promise(pca, X)
    assert_allclose(scores, pca.transform(X))


def test_a_late_solve_fails_in_scikit_learns_words():
    with pytest.raises(ValueError, match=r"n_components=3 must be between .*n_samples=2"):
        PCA(3).partial_fit(X[:2]).transform(X)
