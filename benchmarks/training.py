"""Time training from an array to a model, beside the peers, with test loss and peak memory.

    python benchmarks/training.py --chart training-speed.png
    python benchmarks/training.py tall-31 flights.parquet --threads 8

Each run has a process of its own. The libraries take turns, and the median is reported.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import pickle
import re
import signal
import statistics
import sys
import tempfile
import time
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

from training_peers import LIBRARIES, trainer
from training_report import OURS, Result, Results, draw_chart, fastest_peer, print_table
from training_workloads import WORKLOADS, real

# A peer that has taken this many times as long as another is stopped, and not run again.
PATIENCE = 1.4
# A short run is repeated in its process for this long, as in a parameter search.
MIN_SECONDS = 0.3
# A run this long evens out the machine's noise by itself.
LONG_SECONDS = 5
FORCED_TARGETS = [f"{OURS}-avx2", f"{OURS}-portable"]


def memory_megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def measure(library: str, path: Path, threads: int, limit: float) -> Result:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    if library in FORCED_TARGETS:
        library, os.environ["LEAFWISE_SIMD"] = library.split("-")
    train = trainer(library)
    with path.open("rb") as file:
        work = pickle.load(file)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = memory_megabytes("VmRSS")
    times: list[float] = []
    while sum(times) < MIN_SECONDS:
        signal.setitimer(signal.ITIMER_REAL, limit)  # Ends the process; 0 never does.
        start = time.perf_counter()
        predict = train(work, threads)
        times.append(time.perf_counter() - start)
        signal.setitimer(signal.ITIMER_REAL, 0)
        if len(times) == 1:
            peak = memory_megabytes("VmHWM") - before
    return Result(statistics.median(times), work.loss(predict(work.X_test)), peak)


def run(library: str, path: Path, threads: int, limit: float = 0) -> Result | None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        try:
            result = process.submit(measure, library, path, threads, limit).result()
        except Exception as error:
            if library.startswith(OURS):
                raise
            outcome = "stopped" if isinstance(error, BrokenExecutor) else repr(error)
            print(f"  {library:19}{outcome}", file=sys.stderr)
            return None
    print(f"  {library:19}{result.seconds:8.3f} s  loss {result.loss:.6g}", file=sys.stderr)
    return result


def compare(path: Path, libraries: list[str], threads: int, repeats: int) -> Results:
    first: Results = {}
    for library in libraries:
        best = fastest_peer(first)
        is_needed = best is None or library.startswith(OURS)
        limit = 0 if is_needed else PATIENCE * first[best].seconds + MIN_SECONDS
        if result := run(library, path, threads, limit):
            first[library] = result
    runs = {library: [result] for library, result in first.items()}
    best = fastest_peer(first)
    if best and first[best].seconds < LONG_SECONDS:
        for library in [OURS, best] * (repeats - 1):
            runs[library] += filter(None, [run(library, path, threads)])
    return {
        library: Result(*map(statistics.median, zip(*results, strict=True)))
        for library, results in runs.items()
    }


def contenders(results: Results) -> list[str]:
    """The libraries that could be the fastest on another number of threads, the best first."""
    best = fastest_peer(results)
    limit = PATIENCE * results[best].seconds if best else 0
    lightgbm = results.get("lightgbm")
    peers = [
        library
        for library, result in results.items()
        if not library.startswith(OURS) and result.seconds <= limit and result.counts(lightgbm)
    ]
    return [OURS, *sorted(peers, key=lambda library: results[library].seconds)]


def main() -> None:
    everyone = [*LIBRARIES, *FORCED_TARGETS]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "workloads",
        nargs="*",
        default=list(WORKLOADS),
        help=f"Parquet files with a `target` column, or any of: {', '.join(WORKLOADS)}",
    )
    parser.add_argument("--also", nargs="*", default=[], help="more of them, after the others")
    parser.add_argument("--libraries", nargs="+", choices=everyone, default=everyone)
    parser.add_argument("--threads", nargs="+", type=int, default=[len(os.sched_getaffinity(0)), 1])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--results", type=Path, help="a file that keeps results, to go on from")
    parser.add_argument("--chart", type=Path, help="a picture to write")
    args = parser.parse_args()
    peers = {LIBRARIES[name][0] for name in args.libraries if not name.startswith(OURS)}
    for missing in itertools.filterfalse(find_spec, peers):
        print(f"{missing} is not installed, so the lead over the fastest peer may be overstated")
    multiprocessing.set_forkserver_preload(["training_workloads", *peers])

    table: dict[str, dict[int, Results]] = {}
    if args.results and args.results.exists():
        for name, by_threads in json.loads(args.results.read_text()).items():
            table[name] = {
                int(threads): {library: Result(*values) for library, values in results.items()}
                for threads, results in by_threads.items()
            }
    for given in args.workloads + args.also:
        name = given if given in WORKLOADS else Path(given).stem
        if name in table:
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "workload.pickle")
            with path.open("wb") as file:
                pickle.dump(WORKLOADS[given]() if given in WORKLOADS else real(Path(given)), file)
            table[name], libraries = {}, args.libraries
            for threads in args.threads:
                print(f"{name}, {threads} thread(s)", file=sys.stderr)
                table[name][threads] = compare(path, libraries, threads, args.repeats)
                libraries = contenders(table[name][args.threads[0]])
        if args.results:
            args.results.write_text(json.dumps(table))
    print_table(table)
    if args.chart:
        draw_chart(table, args.chart)


if __name__ == "__main__":
    main()
