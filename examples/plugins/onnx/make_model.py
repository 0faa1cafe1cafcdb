"""Writes a small neural network to the ONNX file that is named on the command line.

It stands in for a model that you export from PyTorch, TensorFlow or scikit-learn.
Its weights are random, and not trained. Their signs make the score rise with quality and popularity, and fall with age.
"""

import sys

import numpy as np
import onnx

NETWORK = """
<ir_version: 8, opset_import: ["" : 17]>
ranker (float[items, 3] features) => (float[items, 1] watched) {
    sums1 = MatMul(features, weights1)
    layer1 = Tanh(sums1)
    sums2 = MatMul(layer1, weights2)
    layer2 = Tanh(sums2)
    logit = MatMul(layer2, weights3)
    watched = Sigmoid(logit)
}
"""
UNITS = 32

random = np.random.default_rng(1)
weights = {
    "weights1": random.random((3, UNITS)) * [[1], [0.5], [-0.01]],
    "weights2": random.random((UNITS, UNITS)) * 2 / UNITS,
    "weights3": random.random((UNITS, 1)) * 8 / UNITS,
}

model = onnx.parser.parse_model(NETWORK)
for name, values in weights.items():
    model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), name))
onnx.checker.check_model(model)
onnx.save(model, sys.argv[1], format="protobuf")
