"""The main job, for an installed pcakit that has only its run-time dependencies."""

import importlib.metadata
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

import pcakit

assert Path(pcakit.__file__).is_relative_to(sys.prefix), "this is not the installed package"
notices = [str(path) for path in importlib.metadata.files("pcakit")]
assert any(path.endswith("licenses/eigen/COPYING.MPL2") for path in notices)

rng = np.random.default_rng(0)
values = rng.standard_normal((500, 6)) @ rng.standard_normal((6, 6)) + 10
X = pd.DataFrame(values, columns=list("abcdef"))
y = values @ np.arange(1, 7) + rng.standard_normal(500)

pca = pcakit.PCA(3).fit(X)
variances = np.linalg.eigvalsh(np.cov(values.T))[:2:-1]
np.testing.assert_allclose(pca.explained_variance_, variances, rtol=1e-8)
sparse = pcakit.PCA(3).fit(scipy.sparse.csr_matrix(values))
np.testing.assert_allclose(sparse.explained_variance_, variances, rtol=1e-8)
assert list(pca.loadings().index) == list(X)

solution = np.linalg.lstsq(np.column_stack([np.ones(500), values]), y, rcond=None)[0]
summary = pcakit.LinearRegression().fit(X, y).summary(X, y)
np.testing.assert_allclose(summary.params, solution, rtol=1e-8)
assert "const" in str(summary)
np.testing.assert_allclose(pcakit.PCR(6).fit(X, y).coef_, solution[1:], rtol=1e-8)
np.testing.assert_allclose(pcakit.vif(X), np.diag(np.linalg.inv(np.corrcoef(values.T))), rtol=1e-8)

model = pcakit.PCRCV().fit(X, y)
assert model.score(X, y) > 0.9
with tempfile.TemporaryDirectory() as folder:
    model.save(Path(folder) / "model")
    np.testing.assert_array_equal(pcakit.load(Path(folder) / "model").predict(X), model.predict(X))

print(
    f"The main job ran on {pca.report_.instruction_set}: Python {sys.version.split()[0]},",
    f"NumPy {np.__version__}, SciPy {scipy.__version__}, pandas {pd.__version__}",
)
