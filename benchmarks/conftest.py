import pytest
import report
from measure import describe_machine, machine_limits

ROWS = []


def pytest_addoption(parser):
    parser.addoption("--publish", action="store_true", help="rewrite the table and chart in docs/")


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore")  # the peers'
    config.option.benchmark_quiet = True  # its table lacks the peers


@pytest.fixture
def rows():
    return ROWS


def pytest_terminal_summary(terminalreporter, config):
    if not ROWS:
        return
    limits = machine_limits()
    text = (
        f"{describe_machine()}. Measured limits: {2 * limits[0] / 1e9:.0f} GFLOP/s in float64, "
        f"{limits[1] / 1e9:.0f} GB/s from memory.\n\n{report.table(ROWS, limits)}"
    )
    terminalreporter.write_line(f"\n{text}")
    if config.getoption("publish"):
        report.publish("jobs", text)
        report.draw(ROWS)
