"""Writes the folders beside this file with PySpark 4.3: python write.py"""

import datetime as dt
import json
from decimal import Decimal
from pathlib import Path

from pyspark.ml.recommendation import ALS
from pyspark.sql import SparkSession

HERE = Path(__file__).parent


def main() -> None:
    spark = (
        SparkSession.builder.master("local[2]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.sql.session.timeZone", "UTC")
        .getOrCreate()
    )
    start = dt.datetime(2024, 1, 31, 18, 30, tzinfo=dt.UTC)
    log = spark.createDataFrame(
        [(u, 10 + (u + i) % 7, 1.0, start + dt.timedelta(days=i), i % 2) for u in range(1, 7) for i in range(3)],
        "userId int, movieId int, rating float, at timestamp, batch int",
    )
    log.coalesce(1).write.partitionBy("batch").parquet(str(HERE / "log"), mode="overwrite")

    model = ALS(rank=2, userCol="userId", itemCol="movieId", implicitPrefs=True, seed=1).fit(log)
    lists = model.recommendForAllUsers(3).repartition(2).cache()
    lists.write.parquet(str(HERE / "lists"), mode="overwrite")
    lists.write.json(str(HERE / "lists-json"), mode="overwrite", compression="gzip")
    flat = lists.selectExpr("userId", "inline(recommendations)")
    flat.write.csv(str(HERE / "lists-csv"), mode="overwrite", header=True)
    model.itemFactors.coalesce(1).write.parquet(str(HERE / "factors"), mode="overwrite", compression="zstd")
    held = {
        "lists": {r.userId: [list(entry) for entry in r.recommendations] for r in lists.collect()},
        "factors": {r.id: r.features for r in model.itemFactors.collect()},
    }
    (HERE / "collected.json").write_text(json.dumps(held, sort_keys=True) + "\n")

    records = spark.createDataFrame(
        [
            ("007", " 追剧 ", Decimal("-0.25"), 2**40, start, start.date(), ["a", None, "b"], (0.5, 1), [], {"k": 1}),
            ("7", None, None, None, None, None, None, None, None, None),
        ],
        "key string, title string, mean_score decimal(30,2), views long, at timestamp, day date, tags array<string>,"
        " stats struct<rate:double,n:int>, none array<int>, extra map<string,int>",
    )
    spark.conf.set("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
    records.coalesce(1).write.parquet(str(HERE / "records"), mode="overwrite", compression="gzip")


if __name__ == "__main__":
    main()
