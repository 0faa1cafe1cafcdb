"""Writes the files beside this one with PySpark 4.3: python write.py

Each table holds the vectors of ../vectors/write.py as ml.linalg vectors. The first is sparse, and the second is dense.
"""

from pathlib import Path

from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession

HERE = Path(__file__).parent


def main() -> None:
    spark = (
        SparkSession.builder.master("local[1]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .getOrCreate()
    )
    sparse = Vectors.sparse(11, [0, 1, 3, 9, 10], [0.5, -2, 0.0625, 1, 1024])
    dense = Vectors.dense([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, -1.125])
    zeros = Vectors.sparse(2, [], [])
    table = spark.createDataFrame(
        [(7, sparse, zeros, Vectors.sparse(2**18, [5], [1.0])), (8, dense, None, None)],
        ["key", "vec", "zeros", "hashed"],
    ).coalesce(1)
    table.write.parquet(str(HERE / "parquet"), mode="overwrite")
    table.write.json(str(HERE / "json"), mode="overwrite")
    as_text = table.select([table[name].cast("string") for name in table.columns])
    as_text.write.csv(str(HERE / "csv"), mode="overwrite", header=True)

    table.toPandas().to_csv(HERE / "pandas.csv", index=False)
    for checksum in HERE.rglob("*.crc"):
        checksum.unlink()


if __name__ == "__main__":
    main()
