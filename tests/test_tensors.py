"""torch's tensors and loaders give the results of a plain array. `make test-torch` runs these."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from test_containers import WEIGHTS, N, X, Y, check_against_an_array
from test_docs import ROOT, run_page

from pcakit import PCA, LinearRegression
from pcakit._input import as_table

torch = pytest.importorskip("torch", reason="`make test-torch` installs torch")
DataLoader, TensorDataset = torch.utils.data.DataLoader, torch.utils.data.TensorDataset


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize(
    "form",
    [
        lambda t: t,
        lambda t: (2 * t.requires_grad_()) / 2,
        lambda t: t.T.contiguous().T,
        lambda t: list(t.requires_grad_()),
        lambda t: pd.Series(list(t)),
        torch.Tensor.to_sparse_csr,
        torch.Tensor.to_sparse,
    ],
)
def test_tensors(form):
    y, weights = (torch.tensor(v, requires_grad=True) for v in (Y, WEIGHTS))
    check_against_an_array(form(torch.tensor(X)), y, weights)


def test_tensors_of_other_types_and_devices():
    tensor = torch.tensor(X, requires_grad=True)
    assert np.shares_memory(as_table(tensor).parts[0], tensor.detach().numpy())
    for dtype in (torch.bfloat16, torch.float16, torch.float8_e4m3fn):
        rounded = tensor.to(dtype)
        expected = PCA(2).fit_transform(rounded.detach().float().numpy())
        assert_allclose(PCA(2).fit_transform(rounded), expected, atol=1e-5, strict=True)
    assert_allclose(PCA(2, scale=tensor.std(0)).fit(tensor).scale_, X.std(axis=0, ddof=1))
    with pytest.raises(TypeError, match=r"device 'meta'; pass X.cpu\(\)"):
        PCA().fit(tensor.to("meta"))
    assert PCA().fit(tensor.split(10)).n_samples_ == N
    with pytest.raises(ValueError, match="three dimensions"):
        PCA().fit(list(torch.ones(5, 4, 4)))


def test_a_data_loader():
    tensors = [torch.tensor(v) for v in (X, Y, WEIGHTS)]
    loader = DataLoader(TensorDataset(*tensors), batch_size=17)
    model = LinearRegression().fit(loader)
    assert_allclose(model.coef_, LinearRegression().fit(X, Y, WEIGHTS).coef_)
    assert_allclose(np.concatenate(list(model.predict(loader))), model.predict(X))
    for members in (tensors[:1], tensors[:2]):
        shuffled = DataLoader(TensorDataset(*members), batch_size=17, shuffle=True)
        for rows in (shuffled, list(shuffled)):
            assert_allclose(PCA(2).fit(rows).components_, PCA(2).fit(X).components_)
    with pytest.raises(ValueError, match="reads the rows twice"):
        PCA(2).fit_transform(shuffled)


def test_a_dataset_is_named():
    with pytest.raises(TypeError, match=r"not torch\.TensorDataset"):
        PCA().fit(TensorDataset(torch.tensor(X), torch.tensor(Y)))


def test_the_recipe_for_torch(tmp_path, monkeypatch):
    """The docs' own test passes over a block that is marked `py`."""
    monkeypatch.chdir(tmp_path)
    page, names = ROOT / "docs" / "recipes.md", {}
    list(run_page(page, names))
    (code,) = re.findall(r"```py\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    exec(code, names)
