"""Measures faiss on one thread, for the benchmarks in vectors_test.go. Each command prints JSON.

make FOLDER COUNT LENGTH    writes clustered vectors, queries, and the true neighbours of each query by cosine
time FOLDER FACTORY...      times each index at its quickest setting that has a recall of 0.95, and prints the quickest
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

QUERIES = 500
TAKE = 100
WANTED_RECALL = 0.95


def clustered(count: int, length: int) -> Any:
    """Returns topics of uneven size that overlap, with less variance in the later dimensions, as embeddings have."""
    rng = np.random.default_rng(1)
    topics = 1000
    sizes = rng.lognormal(size=topics)
    centres = rng.standard_normal((topics, length), dtype=np.float32)
    vectors = centres[rng.choice(topics, count, p=sizes / sizes.sum())]
    vectors += 1.2 * rng.standard_normal((count, length), dtype=np.float32)
    vectors /= np.arange(1, length + 1, dtype=np.float32) ** 0.25
    rotation = np.linalg.qr(rng.standard_normal((length, length)))[0]
    return vectors @ rotation.astype(np.float32)


def make(folder: Path, count: int, length: int) -> None:
    vectors = clustered(count + QUERIES, length)
    vectors[:count].tofile(folder / "vectors.f32")
    vectors[count:].tofile(folder / "queries.f32")
    column = pa.FixedSizeListArray.from_arrays(vectors[:count].ravel(), length)
    pq.write_table(pa.table({"key": np.arange(count), "vector": column}), folder / "vectors.parquet")
    faiss.normalize_L2(vectors)
    truth = faiss.knn(vectors[count:], vectors[:count], TAKE, faiss.METRIC_INNER_PRODUCT)[1]
    (folder / "made.json").write_text(json.dumps({"length": length, "truth": truth.tolist()}))


class Data:
    def __init__(self, folder: Path) -> None:
        made = json.loads((folder / "made.json").read_text())
        self.folder = folder
        self.length: int = made["length"]
        self.truth: list[list[int]] = made["truth"]
        self.queries = self.read("queries.f32")

    def read(self, name: str) -> Any:
        vectors = np.fromfile(self.folder / name, np.float32).reshape(-1, self.length)
        faiss.normalize_L2(vectors)
        return vectors

    def index(self, factory: str) -> Any:
        """Builds an index on every core, unless an earlier command has saved it."""
        saved = self.folder / f"{factory}.faiss"
        if not saved.exists():
            vectors = self.read("vectors.f32")
            index = faiss.index_factory(self.length, factory, faiss.METRIC_INNER_PRODUCT)
            index.train(vectors[:200_000])
            index.add(vectors)
            faiss.write_index(index, str(saved))
        return faiss.read_index(str(saved))

    def measure(self, index: Any) -> dict[str, float]:
        """Asks for one query at a time, as a server does."""
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        began = time.perf_counter()
        found = [index.search(query[None], TAKE)[1][0] for query in self.queries]
        took = time.perf_counter() - began
        faiss.omp_set_num_threads(threads)
        hits = sum(len(set(ids.tolist()) & set(true)) for ids, true in zip(found, self.truth))
        return {"micros": 1e6 * took / QUERIES, "recall": hits / (QUERIES * TAKE)}

    def tuned(self, factory: str) -> dict[str, Any]:
        """Raises the index's effort until it has the wanted recall."""
        index = self.index(factory)
        effort = 32 if factory.startswith("HNSW") else 1
        while True:
            if factory.startswith("HNSW"):
                index.hnsw.efSearch = effort
            elif factory.startswith("IVF"):
                index.nprobe = effort
            measured = self.measure(index)
            if measured["recall"] >= WANTED_RECALL:
                return measured | {"name": factory}
            effort += max(1, effort // 10)


def main(command: str, folder: Path, arguments: list[str]) -> object:
    if command == "make":
        make(folder, *map(int, arguments))
        return {}
    data = Data(folder)
    return min((data.tuned(factory) for factory in arguments), key=lambda measured: measured["micros"])


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])))
