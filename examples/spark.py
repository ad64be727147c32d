"""Score a Spark frame where its rows are: each partition returns a saved state, not its rows."""

import functools
import json

import pyarrow as pa
from pyspark.sql import SparkSession

import fastmetrics as fm


def score_partition(batches):
    accumulator = fm.Accumulator(["mae", "rmse", "r2", "medae"])
    for batch in batches:
        accumulator.update("y", "p", data=batch, by="shop")
    yield pa.RecordBatch.from_pydict({"state": [json.dumps(accumulator.to_dict())]})


def score(frame):
    states = frame.select("y", "p", "shop").mapInArrow(score_partition, "state string")
    accumulators = (fm.Accumulator.from_dict(json.loads(row.state)) for row in states.collect())
    return functools.reduce(fm.Accumulator.merge, accumulators).result()


if __name__ == "__main__":
    spark = SparkSession.builder.getOrCreate()
    rows = spark.range(100_000).selectExpr("id % 3 as shop", "id as y", "id + randn(0) as p")
    print(score(rows))
