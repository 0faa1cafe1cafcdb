"""The plugin whose replies vectors.json gives. docs/plugin-abi.md says what it does."""

import numpy as np

import recod

DESCRIPTION = """
inputs: {n: number, t: time, f: flag, s: text, l: list, v: vector, seen: {type: list, once: true}}
options: {weight: number, 标签: text, reverse: flag, fail_with: text}
outputs: {n: number, t: time, f: flag, s: text, l: list, v: vector, ids: text, request: vector}
"""


def run(batch: recod.Batch) -> None:
    weight = batch.number("weight")
    if weight != 0:
        batch.set_scores(batch.scores * weight)
    batch.set_numbers("n", batch.numbers("n"))
    batch.set_times("t", batch.times("t"))
    batch.set_flags("f", batch.flags("f"))
    batch.set_texts("s", batch.texts("s"))
    batch.set_lists("l", batch.lists("l"))
    batch.set_vectors("v", batch.vectors("v"))
    batch.set_texts("ids", batch.text("标签") + batch.ids)
    now = batch.now.astype(np.int64).item()
    request = [now, batch.seed >> 32, batch.seed % 2**32, len(batch.lists("seen")[0].ids)]
    batch.set_vectors("request", np.tile(request, (len(batch), 1)))
    if batch.flag("reverse"):
        batch.keep(np.arange(len(batch) - 1, 0, -1))
    message = batch.text("fail_with")
    if message == "typo":
        batch.number("wieght")
    elif message:
        raise recod.Error(message)


if __name__ == "__main__":
    recod.serve(DESCRIPTION, run)
