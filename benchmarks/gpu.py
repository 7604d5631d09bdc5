"""Seconds from an array to a model on an NVIDIA GPU, beside the peers that are installed.

    python benchmarks/gpu.py [--repeats 3] [--libraries leafwise xgboost]

Every library gets the same leaves, bins, rate and rounds, and a small untimed fit first.
"Depth-wise" has the depth that gives as many leaves. Arrays on the GPU need CuPy. The libraries
take turns, and one that has used five seconds runs no more. A cell is the median, and the test AUC.
"""

import argparse
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.stats import rankdata

from training_workloads import Workload, dense

ROUNDS = 200
SHAPES = [(10_000_000, 28), (1_000_000, 100), (300_000, 1_000)]
TEST_ROWS = 200_000
ENOUGH_SECONDS = 5
Predict = Callable[[np.ndarray], np.ndarray]
Entry = tuple[str, str]  # Where the array is, and the library.


def train_leafwise(library: Any, X: Any, y: Any, leaves: int, rounds: int) -> Predict:
    params = {"objective": "binary", "num_leaves": leaves, "device": "cuda", "verbosity": -1}
    return partial(library.train(params, library.Dataset(X, y), rounds).predict, device="cuda")


def train_xgboost(
    library: Any, X: Any, y: Any, leaves: int, rounds: int, by_depth: bool = False
) -> Predict:
    params = {"objective": "binary:logistic", "device": "cuda", "max_bin": 255, "eta": 0.1}
    if by_depth:
        params |= {"max_depth": leaves.bit_length()}
    else:
        params |= {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": leaves}
    booster = library.train(params, library.QuantileDMatrix(X, y, max_bin=255), rounds)
    return lambda rows: booster.predict(library.DMatrix(rows))


def train_bonsai(library: Any, X: Any, y: Any, leaves: int, rounds: int) -> Predict:
    params = {
        "dispatch.grower_name": "cuda_leafwise",
        "dispatch.objective_name": "logloss",
        "tree.max_leaves": leaves,
        "tree.max_depth": 255,
        "booster.n_iters": rounds,
        "booster.learning_rate": 0.1,
    }
    return library.train(params, X, y).predict


LIBRARIES = {
    "leafwise": ("leafwise", train_leafwise),
    "xgboost": ("xgboost", train_xgboost),
    "xgboost-depth-wise": ("xgboost", partial(train_xgboost, by_depth=True)),
    "bonsai": ("bonsai", train_bonsai),
}


def has_cuda_build(module: str) -> bool:
    if not find_spec(module):
        return False
    if module == "xgboost":  # Its CPU build would train there, with only a warning.
        return bool(import_module(module).build_info()["USE_CUDA"])
    return module == "leafwise" or import_module(module).cuda_available()


def auc(y: np.ndarray, scores: np.ndarray) -> float:
    positives = int(np.count_nonzero(y))
    return (rankdata(scores)[y > 0].mean() - (positives + 1) / 2) / (len(y) - positives)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def race(
    fits: dict[Entry, Callable[[], Predict]], work: Workload, repeats: int
) -> dict[Entry, tuple[float, float]]:
    """The median seconds and the test AUC of each."""
    times: dict[Entry, list[float]] = {entry: [] for entry in fits}
    aucs = {}
    for _ in range(repeats):
        for entry, fit in fits.items():
            if sum(times[entry]) > ENOUGH_SECONDS:
                continue
            seconds, predict = timed(fit)
            times[entry].append(seconds)
            if entry not in aucs:
                aucs[entry] = auc(work.y_test[:TEST_ROWS], predict(work.X_test[:TEST_ROWS]))
            del predict  # Or the next fit would share the GPU's memory with this one.
    return {entry: (statistics.median(times[entry]), aucs[entry]) for entry in fits}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=[*LIBRARIES])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="a share of the rows")
    arguments = parser.parse_args()

    subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv"], check=True)
    places: dict[str, Callable[[Any], Any]] = {"host": np.asarray}
    if find_spec("cupy"):
        places["GPU"] = import_module("cupy").asarray
    trainers = {}
    small = dense(100_000, 28)
    for name in arguments.libraries:
        module, train = LIBRARIES[name]
        if not has_cuda_build(module):
            print(f"{name} is left out: no CUDA build of it is installed")
            continue
        trainers[name] = partial(train, import_module(module))
        for place in places.values():  # Starts CUDA and loads the kernels.
            trainers[name](place(small.X), small.y, 63, 3)

    print("\n| Data | Leaves | Array on | " + " | ".join(trainers) + " |")
    print("|---|--:|---|" + "--:|" * len(trainers))
    for rows, columns in SHAPES:
        work = dense(round(rows * arguments.scale), columns)
        arrays = {where: place(work.X) for where, place in places.items()}
        for leaves in (63, 255):
            fits = {
                (where, name): partial(train, X, work.y, leaves, ROUNDS)
                for where, X in arrays.items()
                for name, train in trainers.items()
            }
            results = race(fits, work, arguments.repeats)
            for where in arrays:
                cells = ["{:.2f} ({:.4f})".format(*results[where, name]) for name in trainers]
                shape = f"{len(work.y):,} x {columns:,}"
                print(f"| {shape} | {leaves} | {where} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
