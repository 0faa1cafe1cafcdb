"""Measures LightGBM and lleaves on one thread, for the benchmarks in models_test.go. Each command prints JSON.

make FOLDER     trains the model that is scored, and writes it with 400 rows and their predictions
score FOLDER    times both libraries on those rows
pages FOLDER    times LightGBM on the rows of each page that a daemon scored, and gives its scores
train FILE      trains on the first three quarters of the pages in a file of saved features, and scores the rest
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightgbm
import lleaves
import numpy as np
import pandas as pd

QUIET = {"verbose": -1, "num_threads": 1}


def make(folder: Path) -> dict[str, Any]:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(100_400, 30))
    y = np.sin(x @ rng.normal(size=(30, 8)) / 3).sum(axis=1) + x[:, 0] * x[:, 1] + rng.normal(size=len(x))
    labels = np.digitize(y, np.quantile(y, [0.7, 0.9, 0.97]))
    names = [f"f{n}" for n in range(30)]
    data = lightgbm.Dataset(x[400:], labels[400:], group=[100] * 1000, feature_name=names)
    model = lightgbm.train(QUIET | {"objective": "lambdarank", "num_leaves": 63}, data, 300)
    model.save_model(folder / "model.txt")
    np.save(folder / "rows.npy", x[:400])
    pd.DataFrame(x[:400], columns=names).to_csv(folder / "rows.csv", index_label="key", float_format="%.17g")
    leaves = [tree["num_leaves"] for tree in model.dump_model()["tree_info"]]
    return {"predictions": np.asarray(model.predict(x[:400])).tolist(), "leaves": sum(leaves)}


def microseconds(predict: Callable[[], object]) -> float:
    times = []
    for _ in range(100):
        began = time.perf_counter()
        predict()
        times.append(1e6 * (time.perf_counter() - began))
    return statistics.median(times)


def score(folder: Path) -> dict[str, Any]:
    rows = np.load(folder / "rows.npy")
    model = lightgbm.Booster(model_file=folder / "model.txt")
    compiled = lleaves.Model(model_file=str(folder / "model.txt"))
    compiled.compile(cache=str(folder / "model.o"))
    return {
        "lightgbm": microseconds(lambda: model.predict(rows, num_threads=1)),
        "lleaves": microseconds(lambda: compiled.predict(rows, n_jobs=1)),
    }


def pages(folder: Path) -> dict[str, Any]:
    model = lightgbm.Booster(model_file=folder / "model.txt")
    table = pd.read_csv(folder / "rows.csv")
    matrices = [np.ascontiguousarray(rows[model.feature_name()], np.float32) for _, rows in table.groupby("page", sort=False)]
    predictions = np.concatenate([np.asarray(model.predict(rows, num_threads=1)) for rows in matrices])
    began = time.process_time()
    for rows in matrices:
        model.predict(rows, num_threads=1)
    mean = 1e6 * (time.process_time() - began) / len(matrices)
    return {"microseconds": mean, "trees": model.num_trees(), "predictions": predictions.tolist()}


def train(file: Path) -> dict[str, Any]:
    table = pd.read_parquet(file)
    features = table.drop(columns=["page", "time", "item", "position", "label"])
    features = features.astype({name: "category" for name in features.select_dtypes(exclude="number")})
    is_early = table["page"] < (table["page"].max() + 1) * 3 // 4
    early, labels, groups = features[is_early], table["label"][is_early], table[is_early].groupby("page").size()
    settings = {"objective": "lambdarank", "num_leaves": 31, "learning_rate": 0.05, "min_data_in_leaf": 100, "lambda_l2": 10}
    began = time.perf_counter()
    model = lightgbm.train(QUIET | settings, lightgbm.Dataset(early, labels, group=groups), 200)
    seconds = time.perf_counter() - began
    return {"seconds": seconds, "predictions": np.asarray(model.predict(features[~is_early])).tolist()}


if __name__ == "__main__":
    commands = {"make": make, "score": score, "pages": pages, "train": train}
    print(json.dumps(commands[sys.argv[1]](Path(sys.argv[2]))))
