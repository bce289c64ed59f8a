"""The long jobs beside their peers. Answers are asserted; times are only reported."""

from collections.abc import Iterator

import long_jobs
import pytest
import report
from long_jobs import LongJob
from measure import best_time

#: A contender gets a second and a third turn if its best time is under so many seconds.
MORE_TURNS = (5, 1.5)


@pytest.fixture(scope="module", autouse=True)
def _free_the_input() -> Iterator[None]:
    yield
    long_jobs.free_input()


@pytest.mark.parametrize("entry", long_jobs.JOBS, ids=lambda entry: entry.key)
def test_job(
    entry: LongJob,
    long_rows: list[report.Row],
    pytestconfig: pytest.Config,
    capsys: pytest.CaptureFixture[str],
) -> None:
    scale = pytestconfig.getoption("scale")
    job, row = entry.set_up(scale), report.Row(entry.name, entry.target)
    for who in job.contenders:
        row.first_turn(who, job)
    for limit in MORE_TURNS if scale == 1 else ():
        for who, call in job.contenders.items():
            if row.seconds[who] < limit:
                row.seconds[who] = min(row.seconds[who], best_time(call))
    long_rows.append(row)
    with capsys.disabled():
        print(f"\n{report.line(report.cells_of(row))}", end=" ", flush=True)
    assert row.errors["pcakit"] <= job.tolerance
