"""Scores videos with an ONNX model, in one call of onnxruntime for the whole batch."""

from pathlib import Path

import numpy as np
import onnxruntime

import recod

DESCRIPTION = """
about: Scores each video by a neural network's estimate that it will be watched.
per_item: true
inputs: {quality: number, popularity: number, age: {type: number, doc: in days}}
"""

# The model's columns, in the order that it was trained with.
FEATURES = ["quality", "popularity", "age"]

# The model is loaded once, before recod sends any batch. The rules watch its file, so a new model starts a new process.
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1  # More threads would spin between calls, on the processors that recod needs.
session = onnxruntime.InferenceSession(Path(__file__).with_name("model.onnx"), options)


def run(batch: recod.Batch) -> None:
    features = np.stack([batch.numbers(name) for name in FEATURES], axis=1, dtype=np.float32)
    (watched,) = session.run(["watched"], {"features": features})
    batch.set_scores(watched)


if __name__ == "__main__":
    recod.serve(DESCRIPTION, run)
