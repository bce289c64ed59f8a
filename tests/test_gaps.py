"""missing="impute": the estimate, filling, applying a model to rows with gaps, and refusals."""

import io
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pcakit
from pcakit import PCA, _core

NARROW, WIDE = (600, 8), (60, 1100)
either_route = pytest.mark.parametrize("shape", [NARROW, WIDE], ids=["full", "rank k"])


def factors(shape, seed=0, noise=0.5):
    """Three factors and uneven noise. Other rows with the same seed have the same distribution."""
    rng, (n, p) = np.random.default_rng(seed), shape
    loadings, levels = rng.normal(size=(3, p)), noise * rng.uniform(0.5, 1.5, p)
    rng = np.random.default_rng([seed, n])
    return rng.normal(size=(n, 3)) @ loadings + levels * rng.normal(size=shape) + 3


def with_gaps(X, share=0.2, seed=1):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def imputing(k=3, **options):
    return PCA(k, missing="impute", **options)


def assert_same_fit(a, b, tolerance=1e-9):
    assert_allclose(a.explained_variance_, b.explained_variance_, rtol=tolerance)
    assert_allclose(a.components_, b.components_, atol=tolerance)
    assert_allclose(a.mean_, b.mean_, rtol=tolerance, atol=tolerance)


def em_step(X, mean, covariance):
    """The textbook step, a row at a time, with one pseudo-row of independent columns."""
    n = len(X)
    shrunk = ((n - 1) * covariance + np.diag(np.nanvar(X, axis=0, ddof=1))) / n
    filled, unseen = X.copy(), np.zeros_like(covariance)
    for row in filled:
        m, o = np.isnan(row), ~np.isnan(row)
        slopes = np.linalg.solve(shrunk[o][:, o], shrunk[o][:, m]).T
        row[m] = mean[m] + slopes @ (row[o] - mean[o])
        unseen[np.ix_(m, m)] += shrunk[m][:, m] - slopes @ shrunk[o][:, m]
    return filled, np.cov(filled.T) + unseen / (n - 1)


@pytest.mark.parametrize(("shape", "share"), [((900, 3), 0.2), ((1500, 13), 0.4)])
def test_the_estimate_is_a_fixed_point_of_the_textbook_step(shape, share):
    X = with_gaps(factors(shape), share)
    X = X[~np.isnan(X).all(axis=1)]
    pca, covariance = imputing(None, tol=1e-11).fit(X), pcakit.cov(X, missing="impute")
    filled, expected = em_step(X, pca.mean_, pca.get_covariance())
    assert_allclose(pca.get_covariance(), expected, atol=1e-8)
    assert_allclose(pca.impute(X), filled, atol=1e-8)
    assert_allclose(pca.mean_, filled.mean(axis=0), atol=1e-8)
    assert_allclose(covariance, expected, atol=1e-4)
    deviations = np.sqrt(np.diag(covariance))
    correlations = covariance / deviations / deviations[:, None]
    assert_allclose(pcakit.corr(X, missing="impute"), correlations, atol=1e-12)
    assert pca.report_.solver.startswith("em -> ")


@pytest.mark.parametrize("share", [0.05, 0.45, 0.9])
def test_fills_of_any_number_of_gaps_are_conditional_means(share):
    complete = factors((7600, 150))
    X = with_gaps(complete[:40], share)
    covariance, mean, n = np.cov(complete.T), complete.mean(axis=0), len(complete)
    covariance = ((n - 1) * covariance + np.diag(np.diag(covariance))) / n
    filled = X.copy()
    for row in filled:
        m, o = np.isnan(row), ~np.isnan(row)
        row[m] = mean[m] + covariance[m][:, o] @ np.linalg.solve(
            covariance[o][:, o], (row - mean)[o]
        )
    assert_allclose(imputing().fit(complete).impute(X), filled, atol=1e-9)


def test_gaps_that_depend_on_other_columns_cause_no_bias():
    complete = factors((40_000, 5))
    X = complete.copy()
    X[complete[:, 0] > 3, 1:3] = X[complete[:, 4] < 2.5, 3] = np.nan
    truth = np.cov(complete.T)
    size = np.sqrt(np.outer(np.diag(truth), np.diag(truth)))
    assert (abs(pcakit.cov(X, missing="impute") - truth) / size).max() < 0.02
    assert (abs(pd.DataFrame(X).cov().to_numpy() - truth) / size).max() > 0.1
    assert_allclose(imputing().fit(X).mean_, complete.mean(axis=0), atol=0.02)


def test_the_rank_k_route_is_not_biased_either():
    complete = factors((500, 1100))
    X = complete.copy()
    X[complete[:, 0] > 3, 550:] = np.nan
    pca, truth = imputing().fit(X), PCA(3).fit(complete)
    assert pca.report_.solver == "em_low_rank"
    assert_allclose(pca.explained_variance_, truth.explained_variance_, rtol=0.02)
    assert_allclose(pca.explained_variance_ratio_, truth.explained_variance_ratio_, rtol=0.02)
    assert_allclose(pca.noise_variance_, truth.noise_variance_, rtol=0.02)
    assert np.sqrt(np.mean((pca.mean_ - truth.mean_) ** 2)) < 0.04
    assert np.linalg.svd(pca.components_ @ truth.components_.T)[1].min() > 0.998


@pytest.mark.parametrize("shape", [(80, 70), (40, 200), WIDE])
def test_few_noisy_rows_are_not_overfitted(shape):
    complete = factors(shape, noise=1.5)
    X = with_gaps(complete)
    noise = np.sqrt(PCA(3).fit(factors((2000, shape[1]), noise=1.5)).noise_variance_)
    errors = (imputing().fit(X).impute(X) - complete)[np.isnan(X)]
    assert np.sqrt(np.mean(errors**2)) < 1.15 * noise


@either_route
@pytest.mark.parametrize("k", [3, None, 0.8])
def test_complete_rows_and_empty_columns_give_the_ordinary_fit(shape, k):
    X = factors(shape)
    ordinary = PCA(k, scale=True).fit(X)
    pca = imputing(k, scale=True).fit(X)
    assert_array_equal(pca.components_, ordinary.components_)
    assert pca.report_ == ordinary.report_
    assert_array_equal(pca.transform(X), ordinary.transform(X))

    land = np.insert(X, [0, 5, 5], np.nan, axis=1)
    empty = np.isnan(land[0])
    pca = imputing(k, scale=True).fit(land)
    assert pca.report_.solver == ordinary.report_.solver
    assert_allclose(pca.explained_variance_, ordinary.explained_variance_, atol=1e-9)
    assert_allclose(pca.components_[:3, ~empty], ordinary.components_[:3], atol=1e-9)
    assert not pca.components_[:, empty].any()
    assert_allclose(pca.transform(land)[:, :3], ordinary.transform(X)[:, :3], atol=1e-8)
    assert_array_equal(pca.impute(land), land)
    for rows in (pca.mean_, pca.inverse_transform(pca.transform(land)), pca.project(land, 0)):
        assert (np.isnan(rows) == empty).all()


@either_route
def test_a_model_of_complete_rows_fills_new_ones(shape):
    new = factors((200, shape[1]))
    X = with_gaps(new)
    for pca in (imputing().fit(factors(shape)), imputing().partial_fit(factors(shape))):
        assert (pca.impute(X) - new)[np.isnan(X)].std() < 0.6 * new.std()


@either_route
@pytest.mark.parametrize("options", [{}, {"scale": True, "whiten": True}])
def test_results_for_rows_with_gaps_are_those_of_the_filled_rows(shape, options):
    X = with_gaps(factors(shape))
    X[::7] = factors(shape)[::7]
    pca = imputing(**options).fit(X)
    filled = pca.impute(X)
    assert_array_equal(filled[~np.isnan(X)], X[~np.isnan(X)])
    for model in (pca, pca.truncate(2), pca.flip(1)):
        assert_allclose(model.transform(X), model.transform(filled), atol=1e-10)
        assert_allclose(model.scores(X), model.transform(X))
        assert_allclose(model.outliers(X)[["t2", "q"]], model.outliers(filled)[["t2", "q"]])
    assert_allclose(pca.outlier_contributions(X).sum(axis=1), pca.outliers(X)["q"])
    assert_allclose(pca.reconstruction_error(X), pca.reconstruction_error(filled))
    assert_array_equal(imputing(**options).fit_transform(X), pca.transform(X))


@pytest.mark.parametrize(
    ("shape", "share", "fits"), [((2000, 10), 0.4, 2), ((100, 60), 0.2, 8), ((200, 1100), 0.3, 2)]
)
def test_outliers_keeps_its_false_alarm_rate(shape, share, fits):
    new, training = [], []
    for seed in range(fits):
        X = with_gaps(factors(shape, seed, noise=1), share)
        pca = imputing(scale=True).fit(X)
        rows = with_gaps(factors((4001 // fits, shape[1]), seed, noise=1), share, seed=2)
        new.append(pca.outliers(rows)["outlier"].mean())
        training.append(pca.outliers(X)["outlier"].mean())
        pd.testing.assert_frame_equal(pca.outliers(X), pca.outliers(X, training=True))
    assert 0.035 < np.mean(new) < 0.07
    assert 0.025 < np.mean(training) < 0.075


@either_route
def test_a_row_with_no_values_is_left_out(shape):
    X = with_gaps(factors(shape))
    more = np.insert(X, [0, 9], np.nan, axis=0)
    pca = imputing().fit(more)
    assert_same_fit(pca, imputing().fit(X), 1e-7)
    assert (pca.report_.rows_dropped, pca.n_samples_) == (2, len(X))
    assert_allclose(pca.transform(more[:1]), 0, atol=1e-4)
    assert pca.outliers(more)["outlier"].isna().sum() == 2


@either_route
@pytest.mark.parametrize("scale", [False, True])
def test_weights_are_frequencies(shape, scale):
    X = with_gaps(factors(shape))
    weights = np.random.default_rng(2).integers(0, 4, len(X))
    repeated = imputing(scale=scale).fit(np.repeat(X, weights, axis=0))
    X[weights == 0] = np.inf
    assert_same_fit(imputing(scale=scale).fit(X, sample_weight=weights), repeated, 1e-7)
    X[weights == 0] = np.nan
    light = imputing(scale=scale).fit(X, sample_weight=(weights > 0) / 1000)
    assert_same_fit(light, imputing(scale=scale).fit(X), 1e-7)


@either_route
def test_means_and_units_change_nothing_else(shape):
    X = with_gaps(np.round(factors(shape) * 1024) / 1024)
    plain = imputing(scale=True).fit(X)
    units = 2.0 ** np.linspace(-600, 600, shape[1]).round()
    moved = imputing(scale=True).fit((X + 2.0**40) * units)
    assert_allclose(moved.explained_variance_, plain.explained_variance_, rtol=1e-8)
    assert_allclose(moved.transform((X + 2.0**40) * units), plain.transform(X), atol=1e-6)
    long = np.ma.array(np.nan_to_num(X * 1024).astype(np.int64) + 2**62, mask=np.isnan(X))
    assert_allclose(imputing(scale=True).fit_transform(long), plain.transform(X), atol=1e-6)
    huge = imputing().fit(X * 1e200)
    assert_allclose(
        huge.explained_variance_ratio_, imputing().fit(X).explained_variance_ratio_, 1e-4
    )


@either_route
def test_divisors(shape):
    X, divisors = with_gaps(factors(shape)), np.linspace(1, 3, shape[1])
    X[:, 2] = np.nan
    pca, divided = imputing(scale=divisors, tol=1e-9).fit(X), imputing(tol=1e-9).fit(X / divisors)
    assert_allclose(pca.transform(X), divided.transform(X / divisors), atol=1e-6)
    with pytest.raises(ValueError, match="is 0, but the column is not constant"):
        imputing(scale=divisors - 1).fit(X)


def test_without_centring():
    X = with_gaps(factors(NARROW))
    mean, n = imputing().fit(X).mean_, len(X)
    second = pcakit.cov(X, missing="impute") * (n - 1) / n + np.outer(mean, mean)
    pca = imputing(center=False).fit(X)
    assert_allclose(pca.explained_variance_, np.linalg.eigvalsh(second)[:-4:-1])
    assert_allclose(pca.transform(X), pca.impute(X) @ pca.components_.T, atol=1e-10)


def test_constant_duplicate_and_nearly_empty_columns():
    complete = factors((20_000, 6))
    complete = np.c_[
        complete, complete[:, 0], complete[:, 1] + complete[:, 2], np.full(20_000, 0.1)
    ]
    X = with_gaps(complete, 0.1)
    X[5:, 4] = X[1:, 5] = np.nan
    X[0, 5] = 7
    pca = imputing(None, scale=True).fit(X)
    filled = pca.impute(X)
    assert (filled[:, 8] == 0.1).all()
    assert (filled[:, 5] == 7).all()
    assert_allclose(pca.explained_variance_.sum(), 7)
    copied = np.isnan(X[:, 0]) & ~np.isnan(X[:, 6])
    assert abs(filled - complete)[copied, 0].max() < 0.01
    assert np.isnan(pcakit.corr(X, missing="impute")[8]).all()


def test_columns_that_are_never_seen_together():
    complete = factors((3000, 12))
    X = complete.copy()
    X[:1500, :3] = X[1500:, 9:] = np.nan
    assert abs(pcakit.corr(X, missing="impute") - np.corrcoef(complete.T)).max() < 0.15


@pytest.mark.parametrize("rule", ["mle", "gavish-donoho", "cv"])
@pytest.mark.parametrize("shape", [(2000, 30), (100, 60)])
def test_rank_rules(rule, shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1])) + rng.normal(size=shape)
    assert imputing(rule).fit(with_gaps(X, 0.3)).n_components_ == 3


@pytest.mark.parametrize("shape", [(6000, 40), (300, 1500)])
def test_threads_change_no_bit(shape):
    X = with_gaps(factors(shape))
    one, three = (imputing(n_jobs=threads).fit(X) for threads in (1, 3))
    assert three.report_.threads > 1
    assert_array_equal(one.components_, three.components_)
    assert_array_equal(one.impute(X), three.impute(X))
    assert_array_equal(one.outliers(X), three.outliers(X))


def genotypes(shape):
    counts = np.clip(np.round(factors(shape) / 2), 0, 2)
    gaps = np.isnan(with_gaps(counts, 0.1))
    return np.where(gaps, np.nan, counts), np.ma.array(
        np.where(gaps, -9, counts), np.int8, mask=gaps
    )


CONTAINERS = {
    "masked": lambda X, masked: masked,
    "masked, by columns": lambda X, masked: np.ma.array(masked.T.copy()).T,
    "float32": lambda X, masked: X.astype(np.float32),
    "frame": lambda X, masked: pd.DataFrame(X).add_prefix("x"),
    "nullable": lambda X, masked: pd.DataFrame(X).add_prefix("x").astype("Int8"),
    "arrow": lambda X, masked: pa.table({f"x{j}": pa.array(c) for j, c in enumerate(masked.T)}),
    "polars": lambda X, masked: pl.DataFrame(X).fill_nan(None).cast(pl.Int8),
}


@either_route
@pytest.mark.parametrize("kind", CONTAINERS)
def test_every_container_gives_the_same_fit_and_gets_its_own_kind_back(shape, kind, monkeypatch):
    X, masked = genotypes(shape)
    expected, given = imputing(scale=True).fit(X), CONTAINERS[kind](X, masked)
    for module in ("numbers", "frames", "arrow"):  # integers must not be copied as floats
        monkeypatch.setattr(f"pcakit._input.{module}.with_nan", None)
    pca = imputing(scale=True).fit(given)
    assert_same_fit(pca, expected, 1e-6)
    assert_allclose(pca.transform(given), expected.transform(X), atol=1e-4)
    assert_allclose(pca.outliers(given)["q"], expected.outliers(X)["q"], atol=1e-4, rtol=1e-6)
    filled = pca.impute(given)
    assert type(filled) is type(given)
    assert_allclose(np.asarray(filled, float), expected.impute(X), atol=1e-6)
    assert (pca.components_.dtype == np.float32) == (kind == "float32")


def test_impute_changes_only_the_columns_with_gaps():
    X = pd.DataFrame(with_gaps(factors((50, 3))), columns=["a", "b", "c"], index=range(100, 150))
    X = X.assign(
        b=X["b"].round().astype("Int16"), c=X["c"].astype("float32"), w=1, id=2**60 + X.index
    )
    filled = imputing(2, scale=True).fit(X, sample_weight="w").impute(X)
    assert filled.dtypes.astype(str).tolist() == ["float64", "Float64", "float32", "int64", "int64"]
    pd.testing.assert_frame_equal(filled[["w", "id"]], X[["w", "id"]])
    assert filled.notna().all(axis=None)
    assert X.isna().any(axis=None)
    pd.testing.assert_series_equal(filled["c"].where(X["c"].notna()), X["c"])
    with pytest.raises(ValueError, match="weight NaN"):
        imputing(2).fit(X, sample_weight="b")


@either_route
def test_sources_that_can_be_read_again(shape, tmp_path):
    X = with_gaps(factors(shape))
    X[:20] = factors(shape)[:20]
    X[:, 3] = np.nan
    expected, batches = imputing(scale=True).fit(X), np.split(X, [0, 1, 20, 45])
    collection = da.from_array(X, chunks=(len(X) // 2, -1))
    for source in (batches, collection):
        assert_same_fit(imputing(scale=True).fit(source), expected, 1e-7)
    assert_allclose(np.vstack(list(expected.impute(batches))), expected.impute(X))
    assert_allclose(expected.transform(collection).compute(), expected.transform(X))
    if shape == NARROW:
        import pyarrow.dataset
        import pyarrow.parquet

        frame = pd.DataFrame(X).add_prefix("x")
        pyarrow.parquet.write_table(pa.table(frame), tmp_path / "x.parquet")
        dataset = pyarrow.dataset.dataset(tmp_path)
        pca = imputing(scale=True).fit(dataset)
        assert_same_fit(pca, expected, 1e-7)
        assert_allclose(pca.impute(dataset), expected.impute(X))
        assert_allclose(pca.outliers(dataset).iloc[:, :4], expected.outliers(X).iloc[:, :4], 1e-6)
        assert_allclose(pcakit.cov(dataset, missing="impute"), pcakit.cov(X, missing="impute"))


@either_route
def test_passes_and_their_sums_can_go_to_other_processes(shape):
    X, run = with_gaps(factors(shape)), (0, False, None, False)

    def make_pass(what):
        sums = pickle.loads(pickle.dumps(what)).measure((X, None), None, run)
        return pickle.loads(pickle.dumps(sums))

    options = pcakit._pca.PcaOptions(3, False)
    model, _ = _core.fit_pca_with_gaps(make_pass, None, options, False, run)
    assert_array_equal(model.components, imputing().fit(X).components_)


@either_route
@pytest.mark.parametrize("share", [0, 0.2])
def test_a_saved_model_fills_and_scores(shape, share):
    X = with_gaps(factors(shape), share)
    X[:, 1] = np.nan
    pca, file, new = imputing().fit(X), io.BytesIO(), with_gaps(factors((30, shape[1])))
    pca.save(file)
    for loaded in (pcakit.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(pca))):
        assert_array_equal(loaded.impute(new), pca.impute(new))
        assert_array_equal(loaded.transform(new), pca.transform(new))
        pd.testing.assert_frame_equal(loaded.outliers(new), pca.outliers(new))

    archive = _core.Archive.decode(file.getvalue())
    archive.put_numbers("gaps.columns", archive["gaps.columns"][:, ::-1])
    with pytest.raises(pcakit.FormatError, match="imputer"):
        pcakit.load(io.BytesIO(archive.encode()))


def test_refusals_give_the_way_out():
    X, wide = with_gaps(factors(NARROW)), with_gaps(factors(WIDE))
    pca = imputing().fit(X)
    for call, message in [
        (lambda: PCA().fit(X), "pass missing='impute' .* missing='drop'"),
        (lambda: pca.fit(iter([X])), "only once. Pass a list"),
        (lambda: pca.fit(sparse.csr_array(X)), r"X.toarray\(\)"),
        (lambda: pca.transform(sparse.csr_array(X)), r"X.toarray\(\)"),
        (lambda: imputing().partial_fit(X), "Give fit a list"),
        (lambda: pca.score(X), r"with impute\(X\)"),
        (lambda: pca.fit(X * np.nan), "no values"),
        (lambda: pca.fit(X[:1]), "at least 2 rows"),
        (lambda: pca.transform(X[:, 1:]), "7 features"),
        (lambda: imputing(9).fit(X), "n_components=9"),
        (lambda: imputing(61).fit(wide), "n_components=61"),
        (lambda: imputing(None).fit(wide), "number of components must be given"),
        (lambda: imputing(center=False).fit(wide), "must be centred"),
        (lambda: pcakit.LinearRegression(missing="impute").fit(X, X[:, 0]), "only for PCA"),
        (lambda: PCA(missing="fill").fit(X), "'raise', 'drop', 'impute'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert_same_fit(pca, imputing().fit(X), 0)
    complete = factors(NARROW)
    for source in (iter([complete]), sparse.csr_array(complete)):
        assert_same_fit(imputing().fit(source), PCA(3).fit(complete))


def test_infinity_is_an_error_that_says_where():
    X = pd.DataFrame(with_gaps(factors(NARROW))).add_prefix("x").assign(x0=np.nan)
    pca = imputing().fit(X)
    X.iloc[400, 5] = -np.inf
    for call in (pca.fit, pca.transform, pca.impute, pca.outliers):
        with pytest.raises(
            pcakit.NonFiniteError, match="infinity in column 'x5', first at row 400"
        ):
            call(X)


def test_a_tolerance_that_cannot_be_met_is_an_error():
    with pytest.raises(pcakit.ConvergenceError, match="after 2000 steps"):
        imputing(tol=1e-300).fit(with_gaps(factors((300, 20)), 0.3))


def test_air_quality(data):
    frame = pd.read_csv(data / "AirQualityUCI.csv", sep=";", decimal=",").iloc[:, 2:]
    frame = frame.replace(-200, np.nan)
    pca = imputing(scale=True).fit(frame)
    assert pca.n_samples_ == frame.notna().any(axis=1).sum() == 9326
    assert pca.impute(frame).isna().any().tolist() == [False] * 13 + [True] * 2

    values = frame.dropna(how="all").dropna(how="all", axis=1)
    hidden = values.mask(np.random.default_rng(0).random(values.shape) < 0.05)
    errors = (imputing(scale=True).fit(hidden).impute(hidden) - values) / values.std()
    assert np.sqrt(np.nanmean(errors[hidden.isna()] ** 2)) < 0.3


def test_one_column_with_gaps_is_filled_by_its_regression(data):
    frame = pd.read_csv(data / "Hitters.csv").select_dtypes("number")
    known, others = frame["Salary"].notna(), frame.drop(columns="Salary")
    predicted = pcakit.LinearRegression().fit(others[known], frame["Salary"][known]).predict(others)
    filled = imputing(scale=True).fit(frame).impute(frame)
    assert np.corrcoef(filled["Salary"][~known], predicted[~known])[0, 1] > 0.97
    pd.testing.assert_frame_equal(filled.drop(columns="Salary"), others)
