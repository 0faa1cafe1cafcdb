"""Trains small models with the real libraries, and records what they predict: python write.py FOLDER

It writes XGBoost's models into a folder named for its major version, so run it once with XGBoost 2 and once with XGBoost 3.
Beside each model, NAME.want has rows at and beside the model's thresholds, with the library's own answers.
"""

import json
import sys
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost

NAMES = ["plain", "gaps", "zeros", "kind"]
GENRES = ["drama", "comedy", "food", "sport", "news", "two words"]
TINY = float(np.float32(1e-35))
AWKWARD = [np.nan, 0.0, -0.0, TINY, -TINY, TINY / 2, -0.5, -1.0, 2.9999999999, 3.5, 33.0, 1000.0, 1e30, -1e30]
GROUPS = [20] * 30

rng = np.random.default_rng(1)
X = np.column_stack([rng.normal(size=600), rng.normal(size=600), rng.integers(-2, 3, 600) / 10, rng.integers(0, 40, 600)])
SIGNAL = X[:, 0] + X[:, 1] + 8 * X[:, 2] + 2 * (X[:, 3] % 3 == 0)
Y = (SIGNAL + rng.normal(size=600) > 1).astype(int)
X[rng.random(600) < 0.2, 1] = np.nan
X[rng.random(600) < 0.1, 3] = np.nan


def probes(thresholds: list[tuple[int, float]]) -> Any:
    """Returns rows that differ from a training row in one feature."""
    changes = [(feature, x) for feature in range(4) for x in AWKWARD]
    for feature, at in sorted(set(thresholds)):
        at = min(at, 1e30)
        halfway = (at + float(np.nextafter(np.float32(at), np.float32(-np.inf)))) / 2  # where 32 bits round the other way
        changes += [(feature, x) for x in (at, np.nextafter(at, np.inf), halfway, np.nextafter(halfway, -np.inf))]
    rows = X[rng.integers(0, 600, len(changes))].round(2)
    for row, (feature, x) in zip(rows, changes):
        row[feature] = x
    return rows


def write_want(model: Path, rows: Any, predictions: Any, contributions: Any = None) -> None:
    want = {
        "rows": [[None if pd.isna(x) else x for x in row] for row in rows.tolist()],
        "predictions": predictions.tolist(),
        "contributions": None if contributions is None else contributions[::10].tolist(),
    }
    model.with_name(model.name + ".want").write_text(json.dumps(want, separators=(",", ":")) + "\n")


def frame(genres: list[str]) -> Any:
    """Returns the training rows with two columns of pandas categories: one of texts, and one of numbers."""
    kinds = np.nan_to_num(X[:, 3]).astype(int)
    columns = {"genre": pd.Categorical(np.array(genres)[kinds % 6]), "plain": X[:, 0].round(2)}
    return pd.DataFrame(columns | {"year": pd.Categorical(2000 + (10 * X[:, 2]).astype(int))})


def write_lightgbm(folder: Path) -> None:
    common = {"verbose": -1, "num_threads": 1, "num_leaves": 8, "min_data_per_group": 5, "cat_smooth": 1}
    variants: dict[str, dict[str, Any]] = {
        "lambdarank": {"objective": "lambdarank"},
        "binary": {"objective": "binary"},
        "steep": {"objective": "binary", "sigmoid": 2.5, "zero_as_missing": True},
        "regression": {"objective": "regression", "use_missing": False},
        "sqrt": {"objective": "regression", "reg_sqrt": True},
        "poisson": {"objective": "poisson"},
        "softplus": {"objective": "cross_entropy_lambda"},
        "forest": {"objective": "binary", "boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1},
        "stump": {"objective": "regression", "min_gain_to_split": 1e9},
        "refused-linear": {"objective": "regression", "linear_tree": True},
        "refused-classes": {"objective": "multiclass", "num_class": 3},
    }
    for name, settings in variants.items():
        data = lightgbm.Dataset(X, Y, group=GROUPS, feature_name=NAMES, categorical_feature=["kind"])
        model = lightgbm.train(common | settings, data, 1 if name.startswith("refused") else 4)
        path = folder / f"{name}.txt"
        model.save_model(path)
        if name.startswith("refused"):
            continue
        splits = [] if name == "stump" else model.trees_to_dataframe().query("decision_type == '<='").itertuples()
        rows = probes([(NAMES.index(s.split_feature), float(s.threshold)) for s in splits])
        # recod's contributions add up to what the link is given, which in these two is a multiple of LightGBM's raw score.
        contributions = None if name in ("steep", "forest") else model.predict(rows, pred_contrib=True)
        write_want(path, rows, model.predict(rows), contributions)

    table = frame(["纪录片", *GENRES[1:]])
    model = lightgbm.train(common | {"objective": "binary"}, lightgbm.Dataset(table, Y), 4)
    model.save_model(folder / "pandas.txt")
    write_want(folder / "pandas.txt", table[:40].to_numpy(), model.predict(table[:40]))
    model = lightgbm.train(common, lightgbm.Dataset(X, Y), 2)
    model.save_model(folder / "unnamed.txt")
    write_want(folder / "unnamed.txt", X[:10], model.predict(X[:10]))
    table["genre"] = table["genre"].cat.as_ordered()
    lightgbm.train(common, lightgbm.Dataset(table, Y), 1).save_model(folder / "refused-ordered.txt")


def matrix(rows: Any, **more: Any) -> Any:
    return xgboost.DMatrix(rows, feature_names=NAMES, feature_types=["q", "q", "q", "c"], enable_categorical=True, **more)


def write_xgboost(folder: Path) -> None:
    common = {"nthread": 1, "max_depth": 3}
    variants: dict[str, dict[str, Any]] = {
        "ndcg.json": {"objective": "rank:ndcg"},
        "logistic.ubj": {"objective": "binary:logistic"},
        "squarederror.json": {"objective": "reg:squarederror", "max_cat_to_onehot": 100},
        "logitraw.ubj": {"objective": "binary:logitraw", "base_score": 0.3},
        "poisson.json": {"objective": "count:poisson"},
        "dart.json": {"objective": "binary:logistic", "booster": "dart", "rate_drop": 0.5},
        "refused-classes.ubj": {"objective": "multi:softprob", "num_class": 3},
        "refused-hinge.json": {"objective": "binary:hinge"},
    }
    for name, settings in variants.items():
        groups = {"group": GROUPS} if name == "ndcg.json" else {}
        model = xgboost.train(common | settings, matrix(X, label=Y, **groups), 1 if name.startswith("refused") else 4)
        model.save_model(folder / name)
        if name.startswith("refused"):
            continue
        splits = model.trees_to_dataframe().dropna(subset="Split").itertuples()
        rows = probes([(NAMES.index(s.Feature), float(np.float32(s.Split))) for s in splits])
        contributions = None if name == "dart.json" else model.predict(matrix(rows), pred_contribs=True)
        write_want(folder / name, rows, model.predict(matrix(rows)), contributions)

    plain = xgboost.DMatrix(X, Y)
    xgboost.train({"booster": "gblinear"}, plain, 1).save_model(folder / "refused-linear.json")
    model = xgboost.train(common | {"tree_method": "exact", "gamma": 3}, plain, 4)
    model.save_model(folder / "pruned.json")
    write_want(folder / "pruned.json", X[:40], model.predict(xgboost.DMatrix(X[:40])))
    estimator = xgboost.XGBRegressor(n_estimators=20, learning_rate=1, early_stopping_rounds=2, max_depth=3, n_jobs=1)
    estimator.fit(X[:300], Y[:300], eval_set=[(X[300:], Y[300:])], verbose=False)
    estimator.save_model(folder / "stopped.ubj")
    write_want(folder / "stopped.ubj", X[:40], estimator.predict(X[:40]))
    if folder.name == "xgboost2":  # which does not save the names of categories
        return
    for name, genres in ("pandas.ubj", GENRES), ("refused-names.json", ["纪录片", *GENRES[1:]]):
        table = frame(genres)
        model = xgboost.train(common, xgboost.DMatrix(table, Y, enable_categorical=True), 3)
        model.save_model(folder / name)
        if name == "pandas.ubj":
            write_want(folder / name, table[:40].to_numpy(), model.predict(xgboost.DMatrix(table[:40], enable_categorical=True)))


def main() -> None:
    for name, write in ("lightgbm", write_lightgbm), ("xgboost" + xgboost.__version__[0], write_xgboost):
        folder = Path(sys.argv[1]) / name
        folder.mkdir(parents=True, exist_ok=True)
        write(folder)


if __name__ == "__main__":
    main()
