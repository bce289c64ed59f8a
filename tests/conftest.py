import os
from pathlib import Path

# Idle BLAS threads would spin on the cores that other test processes need.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "pcakit",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("pcakit")


@pytest.fixture(scope="session")
def data():
    """The folder of public reference data."""
    folder = os.environ.get("PCAKIT_DATA", "")
    if not (folder and Path(folder).is_dir()):
        pytest.skip("set PCAKIT_DATA to the folder of reference data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def from_r(data):
    import json

    return json.loads((data / "expected_r.json").read_text())


@pytest.fixture
def heart(data):
    frame = pd.read_csv(data / "Heart.csv", index_col=0)
    columns = ["Age", "RestBP", "Chol", "MaxHR", "Sex", "Oldpeak", "Slope"]
    return frame[columns], (frame["AHD"] == "Yes").astype(int)
