"""Predicts each long job's speed-up on many cores, from the time of each chunk on one thread."""

import argparse
import ctypes
import dataclasses
import heapq
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import long_jobs
import numpy as np
import report
import threadpoolctl
from measure import answer_and_time, describe_machine
from report import figure

#: The seconds that it takes to start and join a thread.
THREAD_START = 50e-6


@dataclasses.dataclass
class Loop:
    """One parallel loop of the core. The next starts only when all its chunks are done."""

    chunks: list[float]
    threads_repaid: int
    threads_with_memory: int

    def seconds_on(self, threads: int) -> float:
        """As in the core, whichever thread is free takes the next chunk."""
        free_at = [0.0] * min(threads, self.threads_with_memory)
        for seconds in self.chunks:
            heapq.heapreplace(free_at, free_at[0] + seconds)
        return max(free_at)


@dataclasses.dataclass
class Trace:
    seconds: float
    #: The loops of each call into the core, which starts its own threads.
    calls: list[list[Loop]]

    @property
    def serial(self) -> float:
        return self.seconds - sum(sum(loop.chunks) for call in self.calls for loop in call)

    @property
    def longest_chain(self) -> float:
        """The serial time and the longest chunk of each loop, which no more cores can shorten."""
        return self.serial + sum(max(loop.chunks) for call in self.calls for loop in call)

    def seconds_on(self, cores: int) -> float:
        total = self.serial
        for call in self.calls:
            threads = 1
            for loop in call:
                threads = max(threads, min(loop.threads_repaid, cores))
                total += loop.seconds_on(threads)
            total += (threads - 1) * THREAD_START
        return total


def read_calls(text: str) -> list[list[Loop]]:
    """Parse the lines that cpp/src/runtime/threads.cpp writes."""
    calls: list[list[Loop]] = [[]]
    for chunk, nanoseconds, *threads in np.array(text.split(), int).reshape(-1, 4).tolist():
        if chunk < 0:
            calls.append([])
        elif chunk == 0:
            calls[-1].append(Loop([nanoseconds / 1e9], *threads))
        else:
            calls[-1][-1].chunks.append(nanoseconds / 1e9)
    return calls


def record(call: Callable[[], Any], file: Path) -> Trace:
    flush = ctypes.CDLL(None).fflush
    flush(None)
    file.write_text("")
    with threadpoolctl.threadpool_limits(1):
        seconds = answer_and_time(call)[1]
    flush(None)
    if not (text := file.read_text()):
        raise SystemExit("The core wrote no trace. Rebuild it with `make dev`.")
    return Trace(seconds, read_calls(text))


def cells_of(trace: Trace, cores: int) -> list[str]:
    return [
        figure(1e3 * trace.seconds),
        figure(1e3 * trace.serial),
        f"{trace.serial / trace.seconds:.1%}",
        figure(1e3 * trace.longest_chain),
        *(f"{trace.seconds / trace.seconds_on(count):.1f}×" for count in (2, cores)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help="only the jobs whose keys start with these")
    parser.add_argument("--cores", type=int, default=16)
    parser.add_argument("--scale", type=float, default=1, help=long_jobs.SCALE_HELP)
    parser.add_argument("--publish", action="store_true", help="rewrite this table in docs/")
    options = parser.parse_args()
    chosen = [job for job in long_jobs.JOBS if job.key.startswith(tuple(options.groups) or "")]
    if not chosen:
        parser.error(f"the keys are {', '.join(job.key for job in long_jobs.JOBS)}")
    if options.publish and (options.groups or options.scale != 1):
        parser.error("--publish needs every job at full size")

    # BLAS has read this already, so the inputs are still made on all threads.
    os.environ["OMP_NUM_THREADS"] = "1"
    lines = [
        f"**The speed-ups are predictions, not measurements.** Traced on {describe_machine()}.\n",
        "| Job | One thread, ms | Serial, ms | Serial share | Longest chain, ms "
        f"| Predicted speed-up, 2 cores | Predicted speed-up, {options.cores} cores |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    print("\n".join(lines), flush=True)
    with tempfile.NamedTemporaryFile() as file:
        os.environ["PCAKIT_TRACE"] = file.name
        for entry in chosen:
            trace = record(entry.set_up(options.scale).ours, Path(file.name))
            lines.append(report.line([entry.name, *cells_of(trace, options.cores)]))
            print(lines[-1], flush=True)
    if options.publish:
        report.publish("cores", "\n".join(lines))


if __name__ == "__main__":
    main()
