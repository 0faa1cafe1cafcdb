"""Writes the files beside this one: python write.py

It needs the imports below, Rscript, and a psql whose PG* variables name a PostgreSQL server.
"""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import polars as pl

HERE = Path(__file__).parent
LISTS = HERE / "lists"

KEYS = [1, 2, 3, 4]
TAGS: list[list[str | None]] = [
    ["Adult", None, "Drama"],
    ["Sci Fi", "Children's", 'a "b"', "c, d", "x|y", "back\\slash", "追剧", "NULL", "[z]"],
    ["Adult"],
    [],
]
VECTORS: list[list[float]] = [[0.5, -2.0], [1e-9, 3.0], [1.0], []]


def frame(convert: Callable[[Any], Any]) -> pd.DataFrame:
    return pd.DataFrame({"key": KEYS, "tags": [convert(x) for x in TAGS], "vec": [convert(x) for x in VECTORS]})


def without_nulls(values: list[Any]) -> Any:
    return np.array([x for x in values if x is not None])


def write_python() -> None:
    forms: dict[str, Callable[[Any], Any]] = {
        "json": json.dumps,
        "python-list": list,
        "python-tuple": tuple,
        "numpy": np.array,
        "numpy-repr": lambda x: repr(np.array(x)),
        "numpy-scalars": lambda x: list(without_nulls(x)),
    }
    for name, convert in forms.items():
        frame(convert).to_csv(LISTS / f"{name}.csv", index=False)
    frame(list).to_parquet(LISTS / "fastparquet.parquet", engine="fastparquet")
    frame(list).to_parquet(LISTS / "pyarrow.parquet", engine="pyarrow")
    duckdb.read_parquet(str(LISTS / "pyarrow.parquet")).write_csv(str(LISTS / "duckdb.csv"))
    pd.DataFrame({"item": [np.arange(2000)]}).to_csv(HERE / "numpy-truncated.csv", index=False)


def write_postgresql() -> None:
    rows = frame(list).to_json(orient="records", double_precision=15)
    query = f"select * from json_to_recordset($${rows}$$) as t(key int, tags text[], vec float8[])"
    (LISTS / "postgresql.csv").write_bytes(subprocess.check_output(["psql", "--csv", "-c", query]))


def write_r() -> None:
    def vectors(rows: list[Any]) -> str:
        cells = (json.dumps(row, ensure_ascii=False)[1:-1].replace("null", "NA") for row in rows)
        return ", ".join(f"c({cell})" if cell else "character(0)" for cell in cells)

    columns = f"tags = as.character(list({vectors(TAGS)})), vec = as.character(list({vectors(VECTORS)}))"
    script = f"write.csv(data.frame(key = 1:4, {columns}), row.names = FALSE)"
    (LISTS / "r.csv").write_bytes(subprocess.check_output(["Rscript", "-"], input=script.encode()))


def write_polars() -> None:
    pl.DataFrame(
        {
            "int128": pl.Series([7, 2**100], dtype=pl.Int128),
            "negative": pl.Series([7, -1], dtype=pl.Int128),
            "small_double": [7.0, 2.0**53 - 1],
            "large_double": [7.0, float(2**53 + 1)],
            "large_float": pl.Series([7.0, 2.0**24 + 1], dtype=pl.Float32),
            "float_list": pl.Series([[7.0], [2.0**24 + 1, 7.0]], dtype=pl.List(pl.Float32)),
            "nan": [7.0, float("nan")],
            "text_bytes": [b"a", b"b"],
            "packed_bytes": [n.to_bytes(4, "little") for n in (7, 8)],
        }
    ).write_parquet(HERE / "polars.parquet")


if __name__ == "__main__":
    LISTS.mkdir(exist_ok=True)
    write_python()
    write_postgresql()
    write_r()
    write_polars()
