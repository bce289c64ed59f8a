"""The scripts in examples/ give the known answers, to the digits that are published."""

import contextlib
import io
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from pcakit import PCA, CollinearityWarning

EXAMPLES = Path(__file__).parents[1] / "examples"
matplotlib.use("Agg")


def run(script, *arguments, render=True):
    """The script's variables, and what it `printed`."""
    with contextlib.ExitStack() as stack:
        stack.callback(plt.close, "all")
        stack.enter_context(mock.patch.object(sys, "argv", [script, *map(str, arguments)]))
        stack.enter_context(matplotlib.rc_context({"savefig.dpi": 40}))
        if not render:
            stack.enter_context(mock.patch("matplotlib.figure.Figure.savefig"))
        output = stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        names = runpy.run_path(str(EXAMPLES / script), run_name="__main__")
    return SimpleNamespace(**names, printed=output.getvalue())


def assert_rounds_to(values, published):
    """Each value is within half a unit of the last digit of its entry in `published`."""
    for value, text in zip(np.ravel(values), published.split(), strict=True):
        digits, _, exponent = text.partition("e")
        unit = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
        assert value == pytest.approx(float(text), rel=0, abs=unit / 2)


@pytest.fixture(scope="module", params=["auto", "power"])
def walk(request, data, tmp_path_factory):
    def through(script, *arguments):
        options = "--out", tmp_path_factory.mktemp("plots"), "--solver", request.param
        return run(script, *arguments, *options, render=request.param == "auto")

    return through


@pytest.fixture(scope="module")
def study(walk, data):
    return walk("heart.py", data / "Heart.csv")


@pytest.fixture(scope="module")
def fires(walk, data):
    return walk("forest_fires.py", data / "forestfires.csv", "--points", data / "grus_pca.csv")


def test_heart_least_squares(study):
    assert_rounds_to(study.on_age.summary().params, "-0.211986 0.012321")
    # The published 0.0061605 is half of the rounded slope, so it is good to only six places.
    assert_allclose(study.on_age_twice.coef_, [0.0061605] * 2, rtol=0, atol=2.5e-7)
    assert_allclose(study.on_age_twice.coef_, np.polyfit(study.X["Age"], study.y, 1)[0] / 2)
    (warning,) = study.caught
    assert warning.category is CollinearityWarning
    assert "'Age'" in str(warning.message)
    assert_allclose(study.correlations, study.X.corr(), atol=1e-13)
    assert_rounds_to(study.least_squares.summary().rsquared, "0.342580")


def test_heart_vif(study):
    assert_rounds_to(study.factors["centred"], "1.357 1.134 1.096 1.407 1.068 1.604 1.603")
    assert_rounds_to(study.factors["uncentred"], "37.90 57.64 24.82 30.51 3.12 2.87 11.00")


def test_heart_pca(study):
    first = "0.038401 0.050464 0.997978 -0.003744 -0.001809 0.001155 -3.6004e-6"
    assert_rounds_to(study.both["unscaled", "PC1"], first)
    assert_rounds_to(study.unscaled.explained_variance_.sum(), "3597.51")
    assert_rounds_to(study.unscaled.summary()["cumulative"].head(3), "0.7479 0.8981 0.9834")
    shares = "0.3075 0.5050 0.6358 0.7618 0.8747 0.9424"
    assert_rounds_to(study.scaled.summary()["cumulative"].head(6), shares)
    assert study.both.shape == (7, 14)
    for pca in (study.unscaled, study.scaled):
        assert ("power" in pca.report_.solver) == (study.args.solver == "power")


def test_heart_pcr(study):
    assert_rounds_to(study.on_one.summary().components.params, "0.458746 0.000862")
    slopes = "3.3110e-5 4.3511e-5 8.6048e-4 -3.2279e-6 -1.5600e-6 9.9546e-7 -3.1044e-9"
    assert_rounds_to(study.on_one.coef_, slopes)
    assert_rounds_to(study.on_one.intercept_, "0.239422")
    for pcr in study.paths.values():
        assert pcr.coef_path_.shape == (7, 7)
        assert_allclose(pcr.coef_path_[-1], study.least_squares.coef_, rtol=1e-9)
        assert_allclose(pcr.intercept_path_[-1], study.least_squares.intercept_, rtol=1e-9)


def test_heart_by_hand(study):
    for columns, (steps, rest) in zip((study.two, study.three), study.manual, strict=True):
        pca = PCA().fit(columns)
        assert_allclose(steps[columns.columns], pca.components_, atol=1e-9)
        assert_allclose(steps["removed"], pca.summary()["cumulative"], rtol=1e-12)
        assert_allclose(rest, 0, atol=1e-9)


def test_heart_reconstruction(study):
    one = PCA(1).fit(study.X)
    assert_allclose(study.rebuilt, one.inverse_transform(one.transform(study.X)), rtol=1e-9)
    assert_rounds_to(study.rebuilt.var().sum() / study.X.var().sum(), "0.7479")


def test_first_direction(fires):
    assert_rounds_to(fires.line.components_, "0.92391 0.38261")
    assert_allclose(fires.along + fires.across, fires.points, rtol=1e-12)
    assert_allclose(fires.across @ fires.line.components_[0], 0, atol=1e-12)


def test_fires_components(fires):
    assert fires.X.shape == (517, 11)
    assert_rounds_to(fires.pca.summary()["cumulative"].iloc[5:8], "0.8070 0.8685 0.9117")
    assert fires.enough.n_components_ == 8
    assert fires.scores.shape == (517, 8)
    assert list(fires.drivers.index) == ["temp", "DC", "DMC", "FFMC", "ISI"]
    assert np.corrcoef(fires.scores["PC1"], fires.summer)[0, 1] > 0.6
    assert ("power" in fires.pca.report_.solver) == (fires.args.solver == "power")


def test_the_plots_are_saved(study, fires):
    drawn = {"vif", "loadings", "scree", "scores", "paths", "projection", "diagnostics"}
    expected = (drawn, {"projection", "scree", "biplot"})
    for result, names in zip((study, fires), expected, strict=True):
        saved = {path.stem for path in result.args.out.glob("*.png")}
        assert saved == (names if result.args.solver == "auto" else set())
    assert (study.args.out / "deflation.html").is_file()


def test_gasoline(data, tmp_path):
    result = run("gasoline.py", data / "gasoline.csv", "--out", tmp_path)
    pcr, pls = result.errors.loc[2]
    assert pcr > 4 * pls
    assert result.pls.n_components_ < result.pcr.n_components_
    assert (result.results["new samples"] < result.y_new.std() / 4).all()
    assert {path.stem for path in tmp_path.iterdir()} == {"validation", "predictions", "components"}


def test_the_calibration_needs_no_file(tmp_path):
    result = run("gasoline.py", "--out", tmp_path, render=False)
    assert "diabetes" in result.printed
    assert (result.results["new samples"] < result.y_new.std()).all()


@pytest.mark.parametrize("script", ["heart.py", "forest_fires.py"])
def test_a_missing_file_says_where_to_get_it(script, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run(script, tmp_path / "absent.csv")
    assert "https://" in capsys.readouterr().err


def test_demo(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly.graph_objects", None)  # `make demo` lacks plotly
    demo = run("demo.py", "--out", tmp_path, "--step", 8, "--rounds", 1)
    for words in ("cumulative", "scikit-learn", "The answers agree"):
        assert words in demo.printed
    assert {path.name for path in tmp_path.iterdir()} == {"scree.png", "biplot.png"}
