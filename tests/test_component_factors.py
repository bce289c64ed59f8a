"""Category columns in PCR, PLS and their cross-validation, against the same fit of indicators."""

import io
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from pcakit import PCR, PCRCV, PLS, PLSCV, NonFiniteError, load

CHOOSERS = pytest.mark.parametrize("chooser", [PCRCV, PLSCV])
SHUFFLED = KFold(3, shuffle=True, random_state=0)
FACTORS = ["site", "kind"]


def samples(n=60, extra=0):
    """The baseline of `site` is in the last rows alone, as is the one row of its level "rare".

    Nothing has the level "unused", though it is declared first. `kind` has `extra` more levels.
    """
    rng = np.random.default_rng(0)
    site = rng.choice(["north", "south", "east"], n).astype(object)
    site[-6:], site[-8] = "base", "rare"
    frame = pd.DataFrame(
        {
            "a": rng.normal(5, 1, n),
            "site": pd.Categorical(site, ["unused", "base", "south", "rare", "north", "east"]),
            "b": rng.normal(0, 0.3, n),
            "kind": pd.Categorical(rng.permutation(n) % (3 + extra)),
        }
    )
    effects = frame["site"].cat.codes + frame["kind"].cat.codes % 2
    return frame.assign(y=frame["a"] + 3 * frame["b"] + effects + rng.normal(0, 0.3, n))


def with_gaps(frame):
    """Also the level "lost", whose rows have a gap or the weight 0."""
    frame = frame.assign(site=frame["site"].cat.add_categories("lost"), w=frame.index % 4 * 0.5)
    frame.loc[[4, 5, 30], "site"] = "lost"
    frame.loc[5, "a"] = frame.loc[30, "y"] = frame.loc[9, "site"] = frame.loc[41, "kind"] = np.nan
    frame.loc[len(frame) - 8, "w"] = 1
    return frame


def indicators(frame):
    """The frame in numbers, with the levels of the complete rows that have weight."""
    used, parts = frame.dropna().query("w > 0" if "w" in frame else "a == a"), []
    for label, column in frame.items():
        if label not in FACTORS:
            parts.append(column)
            continue
        for level in used[label].cat.remove_unused_categories().cat.categories[1:]:
            parts.append((1.0 * (column == level)).mask(column.isna()).rename(f"{label}[{level}]"))
    return pd.concat(parts, axis=1)


def batches(frame):
    return [frame[:7], frame[7:7], frame[7:40], frame[40:41], frame[41:]]


def assert_same(model, expected):
    assert model.n_components_ == expected.n_components_ > 0
    assert model.report_.rows_dropped == expected.report_.rows_dropped
    assert_allclose(model.coef_path_, expected.coef_path_, atol=1e-9)
    assert_allclose(getattr(model, "rmsep_", 0), getattr(expected, "rmsep_", 0), rtol=1e-9)
    pd.testing.assert_frame_equal(model.summary().to_frame(), expected.summary().to_frame())


@pytest.mark.parametrize("kind", [PCR, PLS])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("shape", [(60, 0), (560, 520)])
def test_a_fixed_size(kind, scale, shape):
    frame = with_gaps(samples(*shape))
    numbers = indicators(frame)
    model, expected = (
        kind(3, scale=scale, missing="drop").fit(X, "y", "w") for X in (frame, numbers)
    )
    growing = kind(3, scale=scale, missing="drop")
    for batch in batches(frame):
        growing.partial_fit(batch, "y", "w")
    for found in (model, growing):
        assert_same(found, expected)
        assert list(found.feature_names_in_) == ["a", "site", "b", "kind"]
    rows = frame.dropna().query("w > 0").index
    assert_allclose(model.predict(frame.loc[rows]), expected.predict(numbers.loc[rows]))


@CHOOSERS
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("cv", [4, "loo", SHUFFLED, TimeSeriesSplit(3)])
@pytest.mark.parametrize("gaps", [False, True])
def test_folds_that_lack_a_level(chooser, scale, cv, gaps):
    frame, names = (with_gaps(samples()), ("y", "w")) if gaps else (samples(), ("y",))
    options = {"cv": cv, "scale": scale, "missing": "drop" if gaps else "raise"}
    expected = chooser(**options).fit(indicators(frame), *names)
    for X in [frame] if cv == "loo" else [frame, batches(frame)]:
        model = chooser(**options).fit(X, *names)
        assert_same(model, expected)
        assert_allclose(
            model.cv_predictions(X, *names), expected.cv_predictions(indicators(frame), *names)
        )


@CHOOSERS
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("cv", [2, SHUFFLED])
def test_many_levels(chooser, scale, cv):
    frame = samples(560, 520)
    model, expected = (
        chooser(2, cv=cv, scale=scale).fit(X, "y") for X in (frame, indicators(frame))
    )
    assert_allclose(model.rmsep_, expected.rmsep_)
    assert_allclose(model.coef_se_, expected.coef_se_, atol=1e-9)


@pytest.mark.parametrize(("plain", "chooser"), [(PCR, PCRCV), (PLS, PLSCV)])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("cv", [4, "loo"])
def test_a_fold_gives_no_effect_to_a_level_that_it_lacks(plain, chooser, scale, cv):
    frame = samples()
    numbers, model = indicators(frame), chooser(cv=cv, scale=scale).fit(frame, "y")
    errors = []
    for train, test in KFold(60 if cv == "loo" else cv).split(frame):
        seen = numbers.loc[:, numbers.iloc[train].std() > 0]
        fold = plain(scale=scale).fit(seen.iloc[train], "y")
        paths = seen.iloc[test, :-1] @ fold.coef_path_.T + fold.intercept_path_
        errors.append(paths.sub(frame["y"][test], axis=0))
    squares = pd.concat(errors).ffill(axis=1) ** 2
    assert_allclose(model.rmsep_[1:], squares.mean() ** 0.5)


def parquet(frame, folder):
    for i, batch in enumerate(filter(len, batches(frame))):
        batch.to_parquet(folder / f"{i}.parquet", index=False)
    return ds.dataset(folder)


def each_with_its_own_levels(frame, _):
    text = frame.astype({"site": object, "kind": object})
    return [batch.astype(dict.fromkeys(FACTORS, "category")) for batch in batches(text)]


@CHOOSERS
@pytest.mark.parametrize(
    "source",
    [
        each_with_its_own_levels,
        lambda frame, _: [pl.from_pandas(batch) for batch in batches(frame)],
        lambda frame, _: dd.from_pandas(frame, npartitions=5),
        parquet,
    ],
)
def test_sources_with_late_levels(chooser, source, tmp_path):
    frame = with_gaps(samples())
    frame["site"] = frame["site"].cat.reorder_categories(sorted(frame["site"].cat.categories))
    frame["kind"] = frame["kind"].cat.rename_categories(str)
    X, options = source(frame, tmp_path), {"cv": SHUFFLED, "scale": True, "missing": "drop"}
    model, expected = (chooser(**options).fit(rows, "y", "w") for rows in (X, frame))
    assert_same(model, expected)
    assert_allclose(model.cv_predictions(X, "y", "w"), expected.cv_predictions(frame, "y", "w"))


@CHOOSERS
def test_a_missing_level_is_an_error_that_says_where(chooser):
    frame = samples()
    frame.loc[44, "site"] = np.nan
    for X, cv, place in ((frame, 4, "row 44"), (frame, "loo", "row 44"), (batches(frame), 4, "44")):
        with pytest.raises(NonFiniteError, match=f"missing value .* column 'site'.*{place}"):
            chooser(cv=cv).fit(X, "y")


@CHOOSERS
def test_a_factor_as_the_groups(chooser):
    frame, cv = samples(), GroupKFold(3)
    model = chooser(cv=cv).fit(frame, "y", groups="site")
    rest = indicators(frame.drop(columns="site"))
    expected = chooser(cv=cv).fit(rest, "y", groups=frame["site"].cat.codes)
    assert_allclose(model.predict(frame), expected.predict(rest))
    assert_allclose(model.rmsep_, expected.rmsep_)


@pytest.mark.parametrize("model", [PCR(4), PLS(4, scale=True), PCRCV(cv=4), PLSCV(cv=4)], ids=repr)
def test_saved_models_keep_their_factors(model):
    frame = samples()
    model.fit(batches(frame), "y").save(file := io.BytesIO())
    recoded = frame.astype({"site": object}).astype({"site": "category"})
    for loaded in (load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model))):
        assert_same(loaded, model)
        assert str(loaded.summary(recoded, "y")) == str(model.summary(frame, "y"))
        assert_allclose(loaded.truncate(1).predict(recoded), model.truncate(1).predict(frame))
        axes = getattr(loaded, "pca_", loaded)
        assert axes.loadings().index[1] == "site[south]"
        assert_allclose(axes.scores(recoded), getattr(model, "pca_", model).scores(frame))
        with pytest.raises(ValueError, match=r"'site' has levels that .* has not seen: 'unused'"):
            loaded.predict(frame.assign(site=frame["site"].mask(frame.index == 3, "unused")))
