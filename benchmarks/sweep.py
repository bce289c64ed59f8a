"""Random cases that nothing was tuned to, beside their peers, and the cliffs among them."""

import argparse
import contextlib
import dataclasses
import itertools
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from statistics import geometric_mean

import calls
import numpy as np
import report
import threadpoolctl
from calls import CALLS
from jobs import Job
from measure import best_time, describe_machine

import pcakit

#: A cliff takes pcakit over LONG seconds, and over CLIFF times as long as an accurate peer.
LONG, CLIFF = 0.05, 1.25


@dataclasses.dataclass
class Result:
    call: str
    row: report.Row
    tolerance: float

    @property
    def accurate_peer(self) -> str | None:
        """The fastest peer that is as accurate as pcakit promises to be."""
        errors = self.row.errors
        right = [who for who in errors if who != "pcakit" and errors[who] <= self.tolerance]
        return min(right, key=self.row.seconds.__getitem__, default=None)

    @property
    def fair_ratio(self) -> float:
        return self.row.seconds.get(self.accurate_peer, np.inf) / self.row.seconds["pcakit"]

    @property
    def is_long(self) -> bool:
        return self.row.seconds["pcakit"] > LONG

    @property
    def is_cliff(self) -> bool:
        return self.is_long and self.fair_ratio < 1 / CLIFF

    @property
    def is_wrong(self) -> bool:
        return self.row.errors["pcakit"] > self.tolerance

    def __str__(self) -> str:
        row, peer, accurate = self.row, self.row.fastest_peer, self.accurate_peer
        text = (
            f"{row.ratio:7.2f}× {1e3 * row.seconds['pcakit']:9.3f} ms  {row.name}; {peer}; "
            f"errors {row.errors['pcakit']:.0e} / {row.errors[peer]:.0e}"
        )
        if accurate is None:
            text += " (no peer is accurate)"
        elif accurate != peer:
            text += f" ({self.fair_ratio:.2f}× {accurate}, which is accurate)"
        return text + "  CLIFF" * self.is_cliff + "  WRONG" * self.is_wrong


def race(call: str, name: str, job: Job) -> Result:
    row = report.Row(name)
    row.first_turn("pcakit", job, 0.1)
    for who in job.peers:
        with contextlib.suppress(np.linalg.LinAlgError, RuntimeError):
            row.first_turn(who, job, 0.1)
    result = Result(call, row, job.tolerance)
    # A busy moment could decide a close race or fake a cliff. So both sides take more turns.
    for limit in (5, 1.5):
        rivals = [row.fastest_peer] if 1 / 1.5 < row.ratio < 1.5 else []
        rivals += [result.accurate_peer] if result.is_cliff else []
        if rivals and row.seconds["pcakit"] < limit:
            for who in dict.fromkeys(["pcakit", *rivals]):
                row.seconds[who] = min(row.seconds[who], best_time(job.contenders[who], 0.1))
    return result


def schedule(seed: int, rounds: int | None) -> Iterator[tuple[int, str]]:
    """Numbered calls. Each round is shuffled, so a sweep that stops early is a fair sample."""
    rng = np.random.default_rng(seed)
    names = [name for name, call in CALLS.items() for _ in range(call.per_round)]
    shuffled = (
        rng.permutation(names).tolist() for _ in itertools.islice(itertools.count(), rounds)
    )
    return enumerate(itertools.chain.from_iterable(shuffled))


def run_case(call: str, seed: int, number: int, cells: float, all_threads: int) -> Result:
    rng = np.random.default_rng([seed, number])
    case, threads = CALLS[call].draw(rng, cells), 1 if rng.random() < 0.25 else None
    name = f"#{number} {call}, k={case.k}, {case.description}{', 1 thread' if threads else ''}"
    os.environ["OMP_NUM_THREADS"] = str(threads or all_threads)
    try:
        with threadpoolctl.threadpool_limits(threads):
            return race(call, name, CALLS[call].make_job(case))
    except BaseException:
        print(f"Unfinished: {name}", flush=True)
        raise
    finally:
        os.environ["OMP_NUM_THREADS"] = str(all_threads)


def run(options: argparse.Namespace) -> Iterator[Result]:
    wanted = options.only or (calls.REALISTIC if options.realistic else CALLS)
    rounds = options.rounds or (None if options.minutes or options.case is not None else 4)
    all_threads = pcakit._core.default_threads()
    if wanted is CALLS and options.case is None:
        yield race("import", "import", calls.importing())
    for number, call in schedule(options.seed, rounds):
        if number == options.case or (options.case is None and call in wanted):
            yield run_case(call, options.seed, number, options.cells, all_threads)
        if number == options.case:
            return


def table(results: list[Result]) -> str:
    lines = [
        "| Call | Cases | Geometric mean | Worst | Slower than an accurate peer | By over 10% "
        "| Cliffs |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for call in ["import", *CALLS, "all"]:
        if some := [result for result in results if call in (result.call, "all")]:
            ratios = [result.row.ratio for result in some]
            cells = [call, str(len(some)), f"{geometric_mean(ratios):.2f}×", f"{min(ratios):.2f}×"]
            cells += [str(sum(result.fair_ratio < bar for result in some)) for bar in (1, 0.9)]
            lines.append(report.line([*cells, str(sum(result.is_cliff for result in some))]))
    return "\n".join(lines)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    size = sum(call.per_round for call in CALLS.values())
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, help=f"of {size} cases each; 4 without --minutes")
    parser.add_argument("--minutes", type=float, default=0, help="stop and report after this long")
    parser.add_argument("--cells", type=float, default=1e9, help="the most cells in an input")
    parser.add_argument("--realistic", action="store_true", help=", ".join(calls.REALISTIC))
    parser.add_argument("--only", nargs="+", choices=CALLS, metavar="CALL", help="these calls")
    parser.add_argument("--case", type=int, help="repeat this case of the same seed and cells")
    parser.add_argument("--publish", action="store_true", help="rewrite the sweep's table in docs/")
    options = parser.parse_args()
    if not 1e5 <= options.cells <= 1e9:
        parser.error("--cells must be from 1e5 to 1e9")
    if options.case is not None and options.case < 0:
        parser.error("--case must not be negative")
    return options


def main() -> None:
    options, results = parse_options(), []
    warnings.simplefilter("ignore")
    # Running out of time acts like Ctrl-C: the current case is dropped, and the rest reported.
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 60 * options.minutes)
    with contextlib.suppress(KeyboardInterrupt):
        for result in run(options):
            results.append(result)
            print(result, flush=True)
    signal.setitimer(signal.ITIMER_REAL, 0)

    results.sort(key=lambda result: -result.row.ratio)
    groups = {
        f"Jobs that take pcakit over {1e3 * LONG:.0f} ms": [r for r in results if r.is_long],
        "Shorter jobs": [r for r in results if not r.is_long],
    }
    faults = {
        "Cliffs": [result for result in results if result.is_cliff],
        "Wrong answers": [result for result in results if result.is_wrong],
    }
    for title, some in (groups | faults).items():
        print(f"\n{title}: {len(some)}", *some, sep="\n")
    tables = [f"{title}:\n\n{table(some)}" for title, some in groups.items() if some]
    text = "\n\n".join([f"Seed {options.seed}, up to {options.cells:,.0f} cells.", *tables])
    print(f"\n{describe_machine()}. {text}", flush=True)
    if faults["Wrong answers"]:
        sys.exit("pcakit broke its accuracy promise.")
    if options.publish:
        report.publish("sweep", text)


if __name__ == "__main__":
    main()
