"""Fits a PCA and saves it, with some rows and their scores, for main.cpp to read."""

import sys
from pathlib import Path

import numpy as np

from pcakit import PCA

folder = Path(sys.argv[1])
rng = np.random.default_rng(0)
embeddings = rng.standard_normal((2000, 8)) @ rng.standard_normal((8, 64))
embeddings += 5 + 0.1 * rng.standard_normal(embeddings.shape)

pca = PCA(8, whiten=True).fit(embeddings)
pca.save(folder / "model.pcakit")
np.savetxt(folder / "rows.txt", embeddings[:100])
np.savetxt(folder / "scores.txt", pca.transform(embeddings[:100]))
