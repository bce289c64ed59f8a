"""Files and pickles."""

import copy
import datetime
import io
import os
import pickle
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import cloudpickle
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import factors
from sklearn.datasets import load_diabetes
from sklearn.model_selection import KFold

import pcakit
from pcakit import PCA, PCR, PCRCV, FormatError, LinearRegression, Moments, _core

SAVED = Path(__file__).parent / "saved"
X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X = X.iloc[:, :5]
MODELS = {
    "pca": lambda: PCA(3, scale=True, whiten=True).fit(X),
    "linear": lambda: LinearRegression().fit(X, y),
    "pcr": lambda: PCR(2, scale=True).fit(X, y),
    "pcrcv": lambda: PCRCV(cv=KFold(5)).fit(X, y),
    "moments": lambda: Moments(X),
}
every_kind = pytest.mark.parametrize("kind", MODELS)


def results(model):
    """All that a user can get out of it, as frames."""
    if isinstance(model, Moments):
        return [model.cov(), model.mean.to_frame(), (model + Moments(X[:9])).cov()]
    if isinstance(model, PCA):
        tables = [
            model.summary(),
            model.loadings("correlation"),
            model.scores(X),
            model.outliers(X),
        ]
    else:
        tables = [model.summary(X, y, "HC1").to_frame(), model.predict_interval(X)]
    names = [
        n for n in dir(model) if n.endswith("_") and n[0] != "_" and n not in ("report_", "pca_")
    ]
    values = [getattr(model, name) for name in names if hasattr(model, name)]
    tables += [pd.DataFrame(np.atleast_1d(value)) for value in values]
    return tables


def continued(model):
    longer = copy.copy(model).partial_fit(X[:9], y[:9])
    return longer.components_ if isinstance(model, PCA) else longer.coef_


def saved(model, **options):
    file = io.BytesIO()
    model.save(file, **options)
    return file.getvalue()


def reloaded(model, **options):
    return pcakit.load(io.BytesIO(saved(model, **options)))


def assert_same(loaded, model, **tolerance):
    assert type(loaded) is type(model)
    for ours, theirs in zip(results(loaded), results(model), strict=True):
        pd.testing.assert_frame_equal(ours, theirs, **tolerance)


@every_kind
def test_round_trip(kind, tmp_path):
    model = MODELS[kind]()
    model.save(tmp_path / "model")
    assert_same(pcakit.load(tmp_path / "model"), model, check_exact=True)
    assert_same(pickle.loads(pickle.dumps(model)), model, check_exact=True)
    assert (tmp_path / "model").read_bytes() in pickle.dumps(model)
    assert os.listdir(tmp_path) == ["model"]


@every_kind
def test_version_1_opens_for_good(kind):
    assert_same(pcakit.load(SAVED / "v1" / f"{kind}.pcakit"), MODELS[kind](), rtol=1e-9)
    assert_same(
        pickle.loads((SAVED / "v1" / f"{kind}.pickle").read_bytes()), MODELS[kind](), rtol=1e-9
    )


@pytest.mark.parametrize("variant", _core.runnable_variants())
def test_pickles_load_under_any_instruction_set(variant):
    model = MODELS["pca"]()
    script = (
        "import pickle, sys; model, X = pickle.load(sys.stdin.buffer);"
        "pickle.dump(model.transform(X), sys.stdout.buffer)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps((model, X.to_numpy())),
        env={**os.environ, "PCAKIT_ISA": variant},
        capture_output=True,
        check=True,
    )
    assert_allclose(pickle.loads(done.stdout), model.transform(X), atol=1e-13)


@pytest.mark.parametrize(
    "labels",
    [
        pd.Index(["größe", "a\0b", "$x$"], dtype=object, name="what"),
        pd.Index([3, 1.5, None], dtype=object),
        pd.Index([np.nan, 1, 1]),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["site", "depth"]),
        pd.date_range("2020", periods=3, tz="UTC"),
        pd.Index([datetime.date(2020, 1, day) for day in (1, 2, 3)]),
        pd.interval_range(0, 3),
    ],
)
def test_labels_survive(labels, tmp_path):
    frame = pd.DataFrame(factors(20, 3, dtype=np.float32), columns=labels)
    PCA().fit(frame).save(tmp_path / "pca")
    loaded = pcakit.load(tmp_path / "pca")
    assert list(map(str, loaded._fit.schema.columns.labels)) == list(map(str, labels))
    assert loaded.loadings().index.names == labels.names
    assert loaded.transform(frame).dtype == loaded.components_.dtype == np.float32
    with pytest.raises(ValueError, match="another order"):
        loaded.transform(frame.iloc[:, ::-1])


def test_a_stream_can_be_saved_at_any_point(tmp_path):
    path = tmp_path / "pca"
    PCA(3).partial_fit(X[:1]).save(path)
    pcakit.load(path).partial_fit(X[1:100]).save(path)
    assert_allclose(pcakit.load(path).partial_fit(X[100:]).components_, PCA(3).fit(X).components_)


@pytest.mark.parametrize("kind", ["pca", "linear", "moments"])
def test_a_file_from_cpp_has_no_python_field(kind, tmp_path):
    model, archive = MODELS[kind](), _core.Archive()
    archive.put(model._rows.moments() if kind == "moments" else model._model)
    archive.put_texts("columns", list(X))
    archive.write(tmp_path / "model")
    loaded = pcakit.load(tmp_path / "model")
    assert repr(loaded) == repr(model)
    view = {
        "pca": lambda m: m.scores(X),
        "linear": lambda m: m.summary().params,
        "moments": Moments.cov,
    }[kind]
    assert view(loaded).equals(view(model))


def sealed(body):
    """With the right length and checksum."""
    body = body[:16] + struct.pack("<Q", len(body) + 8) + body[24:]
    return body + struct.pack("<Q", zlib.crc32(body))


@pytest.mark.parametrize("length", [*range(4600, 4800, 23), 18_650, 18_790, 100_001])
def test_the_checksum_is_zlibs_at_any_length(length):
    archive = pcakit._core.Archive()
    archive.put_texts("text", [np.random.default_rng(length).bytes(length).hex()[:length]])
    archive.put_numbers("numbers", np.random.default_rng(length).standard_normal(12))
    encoded = archive.encode()
    assert encoded == sealed(encoded[:-8])


def with_huge_matrix(good):
    at = good.index(b"pca.components") + len(b"pca.components") + 8
    return sealed(good[:at] + struct.pack("<QQ", 2**31, 2**31) + good[at + 16 : -8])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda good: b"", "truncated"),
        (lambda good: good[:-1], "truncated"),
        (lambda good: good + b"\0", "corrupt"),
        (lambda good: good[:500] + bytes([good[500] ^ 1]) + good[501:], "checksum"),
        (lambda good: good[:8] + struct.pack("<Q", 2) + good[16:], "version 2.*newer"),
        (lambda good: pickle.dumps([1, 2, 3]), "not a pcakit file"),
        (with_huge_matrix, "larger than the file"),
        (
            lambda good: sealed(good[:-8].replace(b"pca.scale", b"pca.other")),
            "pca.scale is missing",
        ),
        (lambda good: sealed(good[:-8].replace(b'"PCA"', b'"os" ')), "not valid"),
        (lambda good: sealed(good[:-8].replace(b'"columns": [5', b'"columns": [6')), "labels"),
    ],
)
def test_damaged_files(damage, message, tmp_path):
    path = tmp_path / "pca"
    MODELS["pca"]().save(path)
    assert sealed(path.read_bytes()[:-8]) == path.read_bytes()
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(FormatError, match=message):
        pcakit.load(path)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "pca"
    old = PCA(1).fit(X)
    old.save(path)
    script = f"""
import resource, signal, numpy, pcakit
pca = pcakit.PCA().fit(numpy.eye(200))
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
pca.save({str(path)!r})
"""
    assert (
        "File too large"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
    assert_array_equal(pcakit.load(path).components_, old.components_)
    assert os.listdir(tmp_path) == ["pca"]


def test_ordinary_file_errors(tmp_path):
    with pytest.raises(FileNotFoundError):
        pcakit.load(tmp_path / "absent")
    with pytest.raises(IsADirectoryError):
        pcakit.load(tmp_path)
    with pytest.raises(FileNotFoundError):
        MODELS["pca"]().save(tmp_path / "absent" / "pca")
    with pytest.raises(pcakit.NotFittedError):
        PCA().save(tmp_path / "pca")


CONTINUING = pytest.mark.parametrize("kind", ["pca", "linear", "pcr"])


@CONTINUING
def test_moments_are_kept_on_request_or_after_partial_fit(kind):
    model = MODELS[kind]()
    assert_array_equal(continued(copy.deepcopy(model)), continued(model))
    assert_allclose(continued(reloaded(model, moments=True)), continued(model), rtol=1e-9)
    checkpoint = copy.copy(model).partial_fit(X[:5], y[:5])
    assert_allclose(continued(reloaded(reloaded(model, moments=True))), continued(model), rtol=1e-9)
    for kept in (reloaded(reloaded(checkpoint)), pickle.loads(pickle.dumps(reloaded(checkpoint)))):
        assert_allclose(continued(kept), continued(checkpoint), rtol=1e-9)
    for bare in (
        reloaded(model),
        pickle.loads(pickle.dumps(model)),
        reloaded(checkpoint, moments=False),
        reloaded(checkpoint.fit(X, y)),
    ):
        with pytest.raises(ValueError, match=r"save\(file, moments=True\)"):
            continued(bare)


@CONTINUING
def test_version_1_still_continues(kind):
    for old in (
        pcakit.load(SAVED / "v1" / f"{kind}.pcakit"),
        pickle.loads((SAVED / "v1" / f"{kind}.pickle").read_bytes()),
    ):
        for kept in (reloaded(old), pickle.loads(pickle.dumps(old)), old):
            assert_allclose(continued(kept), continued(MODELS[kind]()), rtol=1e-9)


def test_moments_that_cannot_be_kept_or_left_out():
    for model in (MODELS["pcrcv"](), MODELS["pcr"]().pca_, reloaded(MODELS["pca"]())):
        with pytest.raises(ValueError, match="moments=True cannot be met"):
            saved(model, moments=True)
    for model in (PCA(3).partial_fit(X[:1]), Moments(X)):
        with pytest.raises(ValueError, match="nothing to save"):
            saved(model, moments=False)


def test_nothing_that_leaves_the_process_holds_moments():
    wide = factors(20, 60)
    model = PCR(2).fit(iter([(wide, wide[:, 0])]))
    lazy = PCA(2).partial_fit(wide).transform(da.zeros((4, 60)))
    for shipped in (model, model.pca_, copy.deepcopy(model), dict(lazy.dask)):
        assert b"moments.root" not in cloudpickle.dumps(shipped)


def test_a_saved_wide_regression_holds_no_scatter():
    wide = factors(20, 60)
    wide, target = np.r_[wide, wide[:1]], np.arange(21.0)
    with pytest.warns(pcakit.CollinearityWarning):
        model = LinearRegression().fit(iter([(wide, target)]))
    expected = model.predict_interval(wide)
    assert expected.notna().all(axis=None)
    for encoded in (saved(model), model.__getstate__()["_archive"][0]):
        assert _core.Archive.decode(encoded)["linear.inverse_root"].shape == (60, 0)
    for bare in (reloaded(model), pickle.loads(pickle.dumps(model))):
        assert_array_equal(bare.predict(wide), model.predict(wide))
        assert bare.predict_interval(wide)["mean_se"].isna().all()
        assert "too wide" in str(bare.summary(wide, target, "HC3"))
    for whole in (model, reloaded(model, moments=True)):
        assert_allclose(whole.predict_interval(wide), expected)


def test_file_objects(tmp_path):
    model = MODELS["pca"]()
    model.save(tmp_path / "model")
    assert saved(model) == (tmp_path / "model").read_bytes()
    with open(tmp_path / "model") as text, pytest.raises(TypeError, match="'rb'"):
        pcakit.load(text)


@pytest.mark.parametrize("whiten", [True, False])
def test_whiten_set_after_the_fit(whiten):
    expected = PCA(3, whiten=whiten).fit(X)
    for pca in (PCA(3, whiten=not whiten).fit(X), PCA(3, whiten=not whiten).partial_fit(X)):
        twin, before = copy.copy(pca), pca.transform(X)
        pca.set_params(whiten=whiten)
        twin.whiten = not whiten
        assert_array_equal(twin.transform(X), before)
        for model in (pca, reloaded(pca), pickle.loads(pickle.dumps(pca))):
            assert_allclose(model.transform(X), expected.transform(X), atol=1e-9)
            assert_allclose(model.inverse_transform(before), expected.inverse_transform(before))


def saved_label():
    binned = X.set_axis(pd.interval_range(0, 5), axis=1)
    return reloaded(PCA().fit(binned))._fit.schema.columns.labels[0]


def not_fitted_error():
    with pytest.raises(pcakit.NotFittedError) as caught:
        PCA().transform(X)
    return caught.value


@pytest.mark.parametrize(
    ("module", "name", "example"),
    [
        ("_summary", "Summary", lambda: MODELS["linear"]().summary()),
        ("_report", "Report", lambda: MODELS["linear"]().report_),
        ("_sklearn", "not_fitted", not_fitted_error),
        ("_input.labels", "SavedLabel", saved_label),
    ],
)
def test_private_names_in_released_pickles_are_found(module, name, example):
    found = pickle.loads(f"cpcakit.{module}\n{name}\n.".encode())  # pickle's GLOBAL opcode
    value = example()
    assert found is (value.__reduce__()[0] if name == "not_fitted" else type(value))
