"""Times each feature beside LightGBM, through the calls that users make.

    python benchmarks/features.py                  everything
    python benchmarks/features.py 'metric|refit'   the features whose name matches

Runs alternate between the libraries, and the table has medians in milliseconds.
"""

import argparse
import copy
import itertools
import json
import pickle
import re
import statistics
import tempfile
from functools import cached_property
from pathlib import Path

import lightgbm
import numpy as np
from scipy import sparse

import leafwise
from timing import seconds_for

COLUMNS = 20
QUERY_SIZE = 25
MONOTONE = {"monotone_constraints": [1, -1] + [0] * (COLUMNS - 2)}
BAGGING = {"bagging_fraction": 0.6, "bagging_freq": 1}
FORCED_SPLITS = {"feature": 0, "threshold": 0, "left": {"feature": 1, "threshold": 0.5}}
FORCED_BINS = [{"feature": 0, "bin_upper_bound": [-1, 0.5, 2]}]

OBJECTIVES = {
    "real": "regression l1 huber fair quantile mape",
    "positive": "poisson gamma tweedie",
    "binary": "binary cross_entropy cross_entropy_lambda",
    "class": "multiclass multiclassova lambdarank rank_xendcg",
}
METRICS = {
    "regression": "l2 rmse l1 r2 huber fair quantile mape",
    "gamma": "poisson gamma gamma_deviance tweedie",
    "binary": "binary_logloss binary_error auc average_precision",
    "cross_entropy": "cross_entropy cross_entropy_lambda kullback_leibler",
    "multiclass": "multi_logloss multi_error auc_mu",
    "lambdarank": "ndcg map",
}
OPTIONS = {
    "dart": {"boosting": "dart", "skip_drop": 0},
    "rf": {"boosting": "rf", **BAGGING},
    "goss": {"data_sample_strategy": "goss", "learning_rate": 0.3},
    "bagging": BAGGING,
    "balanced bagging": {"objective": "binary", "neg_bagging_fraction": 0.3, "bagging_freq": 1},
    "bagging by query": {"objective": "lambdarank", "bagging_by_query": True, **BAGGING},
    "columns by tree": {"feature_fraction": 0.5},
    "columns by node": {"feature_fraction_bynode": 0.5},
    "extra trees": {"extra_trees": True},
    "path smoothing": {"path_smooth": 5},
    "l1 and max_delta_step": {"lambda_l1": 1, "max_delta_step": 1},
    "monotone basic": MONOTONE,
    "monotone intermediate": MONOTONE | {"monotone_constraints_method": "intermediate"},
    "monotone advanced": MONOTONE | {"monotone_constraints_method": "advanced"},
    "interaction constraints": {"interaction_constraints": [[0, 1, 2, 3], list(range(2, COLUMNS))]},
    "feature_contri": {"feature_contri": [0.5] * COLUMNS},
    "cegb split": {"cegb_penalty_split": 1e-5},
    "cegb lazy": {"cegb_penalty_feature_lazy": [1e-4] * COLUMNS},
    "cegb coupled": {"cegb_penalty_feature_coupled": [5] * COLUMNS},
    "linear trees": {"linear_tree": True},
    "max_bin_by_feature": {"max_bin_by_feature": [15, 1023] * (COLUMNS // 2)},
    "zero_as_missing": {"zero_as_missing": True},
    "small histogram pool": {"histogram_pool_size": 0.5},
    "double precision": {"gpu_use_dp": True},
}


class Bench:
    """One library, with the data and settings of a run."""

    def __init__(self, library, arguments):
        self.library, self.rounds = library, arguments.rounds
        self.params = {"verbosity": -1, "num_threads": arguments.threads}
        self.folder = tempfile.TemporaryDirectory()
        random = np.random.default_rng(0)
        self.X = X = random.normal(size=(arguments.rows // QUERY_SIZE * QUERY_SIZE, COLUMNS))
        self.y = y = X[:, 0] - X[:, 1] + X[:, 2] * X[:, 3] + np.sin(X[:, 4:].sum(axis=1) / 2)
        self.y += random.normal(size=len(y))
        self.labels = {
            "real": y,
            "positive": np.exp(y / 3),
            "binary": y > 0,
            "class": np.digitize(y, [-1, 0.5, 2]),
        }
        self.group = [QUERY_SIZE] * (len(y) // QUERY_SIZE)

    def setup(self, params):
        """The full parameters, and a new Dataset whose labels suit them."""
        objective = params.get("objective")
        kind = next((k for k, names in OBJECTIVES.items() if objective in names.split()), "real")
        classes = {"num_class": 4} if str(objective).startswith("multi") else {}
        group = self.group if "rank" in str(objective) else None
        data = self.library.Dataset(self.X, self.labels[kind], group=group)
        return self.params | classes | params, data

    def train(self, params, **options):
        return self.library.train(*self.setup(params), self.rounds, **options)

    def evaluation(self, objective, metric):
        """Scores change between calls, as in training. Or the CPU would learn a sort's branches."""
        params, data = self.setup({"objective": objective, "metric": metric})
        models = [self.library.Booster(params, data) for _ in range(8)]
        for rounds, model in enumerate(models, 1):
            for _ in range(rounds):
                model.update()
        turns = itertools.cycle(models)
        return lambda: next(turns).eval_train()

    def validated(self, **options):
        params, data = self.setup({})
        valid = data.create_valid(self.X[::4], self.y[::4])
        return self.library.train(params, data, self.rounds, [valid], **options)

    def estimator(self, kind):
        return getattr(self.library, kind)(n_estimators=self.rounds, **self.params)

    def predict(self, rows, **options):
        return self.model.predict(rows, num_threads=self.params["num_threads"], **options)

    def binned(self):
        return self.library.Dataset(self.X, self.y, params=self.params).construct()

    def file(self, name, content):
        path = Path(self.folder.name, name)
        path.write_text(json.dumps(content))
        return path

    @cached_property
    def kept_binned(self):
        return self.binned()

    @cached_property
    def model(self):
        return self.train({})

    @cached_property
    def text(self):
        return self.model.model_to_string()

    @cached_property
    def sparse_rows(self):
        return sparse.csr_matrix(self.X[:2000] * (self.X[:2000] > 1))

    @cached_property
    def classifier(self):
        return self.estimator("LGBMClassifier").fit(self.X, self.labels["binary"])


def squared_error(scores, data):
    return scores - data.get_label(), np.ones(len(scores))


def mean_gap(predictions, data):
    return "gap", np.abs(predictions - data.get_label()).mean(), False


def update_and_roll_back(bench):
    model = bench.library.Booster(*bench.setup({}))
    for _ in range(bench.rounds // 2):
        model.update()
        model.update()
        model.rollback_one_iter()


def rank_with_positions(bench):
    params, data = bench.setup({"objective": "lambdarank"})
    data.set_position(np.arange(len(bench.y), dtype=np.int32) % QUERY_SIZE)
    bench.library.train(params, data, bench.rounds)


def from_sequence(bench):
    class Rows(bench.library.Sequence):
        def __getitem__(self, rows):
            return bench.X[rows]

        def __len__(self):
            return len(bench.X)

    bench.library.Dataset(Rows(), bench.y, params=bench.params).construct()


def save_and_load(bench):
    path = Path(bench.folder.name, "data.bin")
    bench.kept_binned.save_binary(path)
    bench.library.Dataset(path, params=bench.params).construct()
    path.unlink()


CALLS = {
    "objective in Python": lambda b: b.train({"objective": squared_error}),
    "metric in Python": lambda b: b.validated(feval=mean_gap),
    "early stopping": lambda b: b.validated(callbacks=[b.library.early_stopping(5, verbose=False)]),
    "learning rate schedule": lambda b: b.train(
        {}, callbacks=[b.library.reset_parameter(learning_rate=lambda i: 0.2 * 0.99**i)]
    ),
    "forced splits": lambda b: b.train({"forcedsplits_filename": b.file("splits", FORCED_SPLITS)}),
    "forced bins": lambda b: b.train({"forcedbins_filename": b.file("bins", FORCED_BINS)}),
    "ranking with positions": rank_with_positions,
    "init_model": lambda b: b.train({}, init_model=b.model),
    "update and roll back": update_and_roll_back,
    "cv": lambda b: b.library.cv(*b.setup({"objective": "binary"}), b.rounds, nfold=3),
    "refit": lambda b: b.model.refit(b.X, -b.y),
    "Dataset subset": lambda b: b.kept_binned.subset(np.arange(0, len(b.y), 2)).construct(),
    "Dataset from a Sequence": from_sequence,
    "Dataset add_features_from": lambda b: b.binned().add_features_from(b.binned()),
    "Dataset save and load": save_and_load,
    "predict": lambda b: b.predict(b.X),
    "predict one row": lambda b: b.predict(b.X[:1]),
    "predict leaves": lambda b: b.predict(b.X, pred_leaf=True),
    "predict contributions": lambda b: b.predict(b.X[:2000], pred_contrib=True),
    "predict sparse contributions": lambda b: b.predict(b.sparse_rows, pred_contrib=True),
    "model to text": lambda b: b.model.model_to_string(),
    "model from text": lambda b: b.library.Booster(model_str=b.text),
    "model dump": lambda b: b.model.dump_model(),
    "model pickle": lambda b: pickle.loads(pickle.dumps(b.model)),
    "model copy": lambda b: copy.deepcopy(b.model),
    "model importance": lambda b: b.model.feature_importance("gain"),
    "model to data frame": lambda b: b.model.trees_to_dataframe(),
    "estimator regressor": lambda b: b.estimator("LGBMRegressor").fit(b.X, b.y),
    "estimator classifier": lambda b: b.estimator("LGBMClassifier").fit(b.X, b.labels["class"]),
    "estimator ranker": lambda b: b.estimator("LGBMRanker").fit(
        b.X, b.labels["class"], group=b.group
    ),
    "estimator predict_proba": lambda b: b.classifier.predict_proba(b.X),
    "estimator one row": lambda b: b.classifier.predict_proba(b.X[:1]),
}


def features():
    """Each feature's name, and a function that turns a Bench into the call to time."""

    def calling(function, *arguments):
        return lambda bench: lambda: function(bench, *arguments)

    for name in " ".join(OBJECTIVES.values()).split():
        yield f"objective {name}", calling(Bench.train, {"objective": name})
    for objective, names in METRICS.items():
        for name in names.split():
            yield f"metric {name}", lambda bench, o=objective, m=name: bench.evaluation(o, m)
    for name, params in OPTIONS.items():
        yield f"option {name}", calling(Bench.train, params)
    for name, function in CALLS.items():
        yield name, calling(function)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("filter", nargs="?", default="", help="a regular expression")
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    benches = [Bench(library, arguments) for library in (lightgbm, leafwise)]

    print("| Feature | LightGBM | leafwise | Speed-up |\n|---|--:|--:|--:|")
    for name, prepare in features():
        if not re.search(arguments.filter, name):
            continue
        calls = [prepare(bench) for bench in benches]
        if name in CALLS:
            for call in calls:
                call()  # Fills the caches of the Bench.
        runs = [[seconds_for(call) for call in calls] for _ in range(arguments.repeats)]
        theirs, ours = (1e3 * statistics.median(times) for times in zip(*runs, strict=True))
        print(f"| {name} | {theirs:.4g} | {ours:.4g} | {theirs / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main()
