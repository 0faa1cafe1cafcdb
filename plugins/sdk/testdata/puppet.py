"""A plugin for tests, which runs its input `do` as Python. It returns any variable `said` as every item's output."""

import os
import sys
import time

import numpy as np

import recod

DESCRIPTION = """
inputs:
  do: {type: text, once: true}
  v: {type: vector, default: []}
options:
  day: {type: time, default: 2026-01-31}
  axis: {type: vector, default: [3, 4]}
outputs: {said: text, n: number, f: flag, t: time, l: list, w: vector}
"""


def run(batch: recod.Batch) -> None:
    names: dict[str, object] = {"batch": batch, "np": np, "os": os, "recod": recod, "sys": sys, "time": time}
    exec(batch.text("do"), names)  # noqa: S102
    if "said" in names:
        batch.set_texts("said", [str(names["said"])] * len(batch))


if __name__ == "__main__":
    recod.serve(DESCRIPTION, run)
