import long_jobs
import pytest
import report
from measure import describe_machine, machine_limits

ROWS, LONG_ROWS = [], []


def pytest_addoption(parser):
    parser.addoption("--publish", action="store_true", help="rewrite the tables and chart in docs/")
    parser.addoption("--scale", type=float, default=1, help=long_jobs.SCALE_HELP)


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore")  # the peers'
    config.option.benchmark_quiet = True  # its table lacks the peers


@pytest.fixture
def rows():
    return ROWS


@pytest.fixture
def long_rows():
    return LONG_ROWS


def pytest_terminal_summary(terminalreporter, config):
    if ROWS:
        summarise_headline_jobs(terminalreporter, config)
    if LONG_ROWS:
        summarise_long_jobs(terminalreporter, config)


def summarise_long_jobs(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    text = f"{describe_machine()}.\n\n{report.long_table(LONG_ROWS)}"
    terminalreporter.write_line(f"\n{text}")
    if config.getoption("publish"):
        whole = len(LONG_ROWS) == len(long_jobs.JOBS) and config.getoption("scale") == 1
        if whole and not terminalreporter.stats.get("failed"):
            report.publish("long", text)
        else:
            terminalreporter.write_line("Not published: every long job must pass at full size.")


def summarise_headline_jobs(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    limits = machine_limits()
    text = (
        f"{describe_machine()}. Measured limits: {2 * limits[0] / 1e9:.0f} GFLOP/s in float64, "
        f"{limits[1] / 1e9:.0f} GB/s from memory.\n\n{report.table(ROWS, limits)}"
    )
    terminalreporter.write_line(f"\n{text}")
    if config.getoption("publish"):
        report.publish("jobs", text)
        report.draw(ROWS)
