"""Writes the files beside this one: python write.py

Each file in column/ and wide/ holds KEYS and VECTORS. Each file in refused/ has a fault.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import torch

HERE = Path(__file__).parent
COLUMN = HERE / "column"
WIDE = HERE / "wide"
REFUSED = HERE / "refused"

KEYS = [7, 8]
# The numbers fit in 16 bits. Their range makes NumPy print the first vector with exponents, over several lines.
VECTORS = np.array([[0.5, -2, 0, 0.0625, 0, 0, 0, 0, 0, 1, 1024], [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, -1.125]], "float32")
LENGTH = VECTORS.shape[1]


def frame(vectors: Any) -> pd.DataFrame:
    return pd.DataFrame({"key": KEYS, "vec": pd.Series(list(vectors), dtype=object)})


def write_every_format(table: pd.DataFrame, stem: Path) -> None:
    table.to_csv(stem.with_suffix(".csv"), index=False)
    table.to_json(stem.with_suffix(".jsonl"), orient="records", lines=True)
    table.to_parquet(stem.with_suffix(".parquet"))


def write_pandas() -> None:
    write_every_format(frame(VECTORS), COLUMN / "numpy")
    write_every_format(frame(VECTORS.tolist()), COLUMN / "tolist")
    frame(VECTORS.astype("float16")).to_parquet(COLUMN / "float16.parquet")
    printed: dict[str, Callable[[Any], Any]] = {
        "numpy-scalars": list,
        "numpy-repr": repr,
        "torch": torch.tensor,
        "torch-half": lambda x: torch.tensor(x, dtype=torch.float16),
        "torch-grad": lambda x: torch.tensor(x, requires_grad=True)[:],
        "torch-scalars": lambda x: list(torch.tensor(x)),
    }
    for name, convert in printed.items():
        frame(str(convert(x)) for x in VECTORS).to_csv(COLUMN / f"{name}.csv", index=False)


def write_arrow() -> None:
    columns = {
        "fixed-size-list": pa.FixedSizeListArray.from_arrays(VECTORS.ravel(), LENGTH),
        "fixed-shape-tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(VECTORS),
    }
    for name, column in columns.items():
        pq.write_table(pa.table({"key": KEYS, "vec": column}), COLUMN / f"{name}.parquet")

    table = pl.DataFrame({"key": KEYS, "vec": VECTORS})
    table.write_parquet(COLUMN / "polars.parquet")
    table.write_ndjson(COLUMN / "polars.jsonl")

    dataset = datasets.Dataset.from_dict({"key": KEYS, "vec": VECTORS})
    dataset.to_parquet(COLUMN / "datasets.parquet")
    dataset.to_json(COLUMN / "datasets.jsonl")
    dataset.to_csv(COLUMN / "datasets.csv")


def write_wide() -> None:
    table = pd.DataFrame(VECTORS, index=pd.Index(KEYS, name="key"))
    write_every_format(table.reset_index().rename(columns=str), WIDE / "pandas")
    table.add_prefix("dim_").astype("float16").to_parquet(WIDE / "float16.parquet")
    table.add_prefix("emb_").sort_index(axis="columns").to_csv(WIDE / "alphabetical.csv")
    table.rename(columns=lambda i: f"V{i + 1}").to_csv(WIDE / "from-one.csv", sep=";", decimal=",")
    pl.from_numpy(VECTORS).with_columns(key=pl.Series(KEYS)).write_csv(WIDE / "polars.csv")

    unnamed = pd.DataFrame(VECTORS, index=np.array(KEYS, "int32"))
    unnamed.to_csv(HERE / "unnamed-index.csv")
    unnamed.to_parquet(HERE / "unnamed-index.parquet")

    rows = np.column_stack([KEYS, VECTORS])
    np.savetxt(HERE / "savetxt.txt", rows)
    np.savetxt(HERE / "savetxt.csv", rows, delimiter=",", fmt=["%d"] + ["%.8f"] * LENGTH)
    np.savetxt(HERE / "savetxt-header.csv", rows, delimiter=",", header=",".join(["key", *map(str, range(LENGTH))]))


def write_refused() -> None:
    for name, fault in {"nan": np.nan, "inf": -np.inf, "null": None}.items():
        vectors = [[1.0, 2.0], [1.0, fault]]
        frame(vectors).to_csv(REFUSED / f"{name}.csv", index=False)
        rows = frame(vectors).to_dict("records")
        (REFUSED / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        pq.write_table(pa.table({"key": KEYS, "vec": vectors}), REFUSED / f"{name}.parquet")
        wide = pa.table({"key": KEYS, "0": [1.0, 1.0], "1": [2.0, fault]})
        pq.write_table(wide, REFUSED / f"wide-{name}.parquet")
    write_every_format(frame([[[1.0, 2.0]], [[1.0, 2.0], [3.0]]]), REFUSED / "ragged")
    frame(str(torch.tensor(x[None])) for x in VECTORS).to_csv(REFUSED / "torch-batch.csv", index=False)
    frame([np.ones(2), np.ones(1536)]).to_csv(REFUSED / "numpy-truncated.csv", index=False)
    frame(str(torch.ones(n)) for n in (2, 1536)).to_csv(REFUSED / "torch-truncated.csv", index=False)


if __name__ == "__main__":
    for folder in (COLUMN, WIDE, REFUSED):
        folder.mkdir(exist_ok=True)
    write_pandas()
    write_arrow()
    write_wide()
    write_refused()
