"""The batch that a plugin's function reads, and the reply that the function builds on it."""

from collections.abc import Iterable, Sized
from functools import cached_property
from itertools import pairwise
from time import monotonic

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import checks, wire
from .wire import Chunk, List, Numbers, Role, Texts, Type


class Batch:
    """The items that a step sends to the plugin. It also collects the plugin's reply.

    A column has one value for each item. The column of an option, or of an input marked `once`, has a single value.

    Arrays of numbers and flags are read-only views of recod's message: call `copy()` to get one that you can change.
    They stay valid after the call.

    Scores and outputs need a value for every item, kept or not, in the batch's order. The index of a pandas Series
    is ignored.
    """

    now: np.datetime64
    """The time of the request, in UTC."""

    seed: int
    """The seed of the request. Use `np.random.default_rng(batch.seed)`, so that a page can be repeated."""

    def __init__(self, message: bytes, deadline: float) -> None:
        """Read a batch that recod sent. deadline is on the clock of `time.monotonic`."""
        now, self.seed = wire.read_header(message)
        self.now = np.datetime64(int(now), "ms")
        self._deadline = deadline
        self._ids, self._scores, *others = wire.read_chunks(message)
        self._values = {chunk.name: chunk for chunk in others if chunk.role == Role.VALUE}
        self._outputs: dict[str, bytes] = {}
        self._kept_rows = b""
        self._new_scores = b""

    def __len__(self) -> int:
        """Return the number of items, which is at least 1."""
        return self._ids.length

    @cached_property
    def ids(self) -> Texts:
        """The ids of the items, as an array of str."""
        return wire.read_texts(self._ids.payload, self._ids.length)

    @property
    def scores(self) -> Numbers:
        """The scores that the items came with. To change them, call `set_scores`."""
        return wire.read_numbers(self._scores.payload, self._scores.length)

    def time_left(self) -> float:
        """Return the seconds until recod stops waiting for the reply. Use it as the timeout of anything that blocks."""
        return max(self._deadline - monotonic(), 0)

    # Columns

    def numbers(self, name: str) -> Numbers:
        """Return a column of type number."""
        chunk = self._find(name, Type.NUMBER)
        return wire.read_numbers(chunk.payload, chunk.length)

    def texts(self, name: str) -> Texts:
        """Return a column of type text, as an array of str."""
        chunk = self._find(name, Type.TEXT)
        return wire.read_texts(chunk.payload, chunk.length)

    def flags(self, name: str) -> NDArray[np.bool_]:
        """Return a column of type flag."""
        chunk = self._find(name, Type.FLAG)
        return np.frombuffer(chunk.payload, np.bool_, chunk.length)

    def times(self, name: str) -> NDArray[np.datetime64]:
        """Return a column of type time, as datetime64[ms] in UTC."""
        chunk = self._find(name, Type.TIME)
        return wire.read_numbers(chunk.payload, chunk.length).astype("datetime64[ms]")

    def vectors(self, name: str) -> list[Numbers]:
        """Return a column of type vector. The vectors can differ in length, and a missing vector is empty."""
        chunk = self._find(name, Type.VECTOR)
        offsets, numbers, _ = wire.read_nested(chunk.payload, chunk.length)
        return [numbers[start:end] for start, end in pairwise(offsets.tolist())]

    def matrix(self, name: str, width: int) -> Numbers:
        """Return a column of type vector as a 2-D array, with a row for each vector.

        Each vector must have `width` numbers. A missing vector gives a row of zeros.
        """
        chunk = self._find(name, Type.VECTOR)
        offsets, numbers, _ = wire.read_nested(chunk.payload, chunk.length)
        lengths = np.diff(offsets)
        present = lengths == width
        if present.all():
            return numbers.reshape(chunk.length, width)
        wrong = np.flatnonzero(~present & (lengths > 0))
        if wrong.size > 0:
            row = wrong[0]
            raise ValueError(f"the vectors of {name!r} must have {width} numbers, but row {row} has {lengths[row]}")
        matrix = np.zeros((chunk.length, width))
        matrix[present] = numbers.reshape(-1, width)
        matrix.flags.writeable = False  # as the view is, so that a plugin behaves the same on every batch
        return matrix

    def lists(self, name: str) -> list[List]:
        """Return a column of type list. For an option or a `once` input, take `lists(name)[0]`."""
        chunk = self._find(name, Type.LIST)
        offsets, scores, rest = wire.read_nested(chunk.payload, chunk.length)
        ids = wire.read_texts(rest, len(scores))
        return [List(ids[start:end], scores[start:end]) for start, end in pairwise(offsets.tolist())]

    # Single values

    def number(self, name: str) -> float:
        """Return an option or a `once` input of type number."""
        self._check_single(name, Type.NUMBER)
        return float(self.numbers(name)[0])

    def text(self, name: str) -> str:
        """Return an option or a `once` input of type text."""
        self._check_single(name, Type.TEXT)
        return str(self.texts(name)[0])

    def flag(self, name: str) -> bool:
        """Return an option or a `once` input of type flag."""
        self._check_single(name, Type.FLAG)
        return bool(self.flags(name)[0])

    def time(self, name: str) -> np.datetime64:
        """Return an option or a `once` input of type time."""
        self._check_single(name, Type.TIME)
        value: np.datetime64 = self.times(name)[0]
        return value

    def vector(self, name: str) -> Numbers:
        """Return an option or a `once` input of type vector."""
        self._check_single(name, Type.VECTOR)
        return self.vectors(name)[0]

    # The reply

    def set_scores(self, scores: ArrayLike) -> None:
        """Give the items new scores. recod orders the items by them, unless `keep` gives an order."""
        column = checks.numbers("the scores", scores)
        checks.one_per_item("the scores", column, len(self))
        self._new_scores = wire.write_chunk(Role.SCORES, Type.NUMBER, "", len(self), wire.write_numbers(column))

    def keep(self, rows: ArrayLike) -> None:
        """Keep only some items. rows is a boolean mask, or the items' positions in their new order.

        A mask keeps the batch's order. If the description says `per_item`, recod orders the kept items by score.
        """
        positions = checks.rows(rows, len(self))
        self._kept_rows = wire.write_chunk(Role.ROWS, Type.NONE, "", len(positions), positions.tobytes())

    def set_numbers(self, name: str, values: ArrayLike) -> None:
        """Set an output of type number."""
        column = checks.numbers(_output(name), values)
        self._set(name, Type.NUMBER, column, wire.write_numbers(column))

    def set_texts(self, name: str, values: Iterable[str]) -> None:
        """Set an output of type text."""
        column = checks.texts(_output(name), values)
        self._set(name, Type.TEXT, column, wire.write_texts(column))

    def set_flags(self, name: str, values: ArrayLike) -> None:
        """Set an output of type flag, from booleans."""
        column = checks.array(_output(name), values, "booleans")
        self._set(name, Type.FLAG, column, column.tobytes())

    def set_times(self, name: str, values: ArrayLike) -> None:
        """Set an output of type time, from datetime64 values in UTC."""
        column = checks.array(_output(name), values, "datetime64 values").astype("datetime64[ms]")
        milliseconds = np.where(np.isnat(column), np.nan, column.astype(np.float64))
        self._set(name, Type.TIME, column, wire.write_numbers(milliseconds))

    def set_vectors(self, name: str, values: Iterable[ArrayLike]) -> None:
        """Set an output of type vector, from a 2-D array or from vectors of any lengths."""
        what = f"each vector of {_output(name)}"
        column = [checks.numbers(what, vector) for vector in values]
        self._set(name, Type.VECTOR, column, wire.write_vectors(column))

    def set_lists(self, name: str, values: Iterable[tuple[Iterable[str], ArrayLike]]) -> None:
        """Set an output of type list. Each list is a pair of its ids and their scores, as `List` is."""
        all_ids: list[str] = []
        column: list[Numbers] = []
        for given_ids, given_scores in values:
            ids = checks.texts(f"the ids of {_output(name)}", given_ids)
            scores = checks.numbers(f"the scores of {_output(name)}", given_scores)
            if len(ids) != len(scores):
                raise ValueError(f"row {len(column)} of {_output(name)} has {len(ids)} ids and {len(scores)} scores")
            all_ids += ids
            column.append(scores)
        self._set(name, Type.LIST, column, wire.write_vectors(column) + wire.write_texts(all_ids))

    def reply(self) -> bytes:
        """Encode the reply. `serve` calls this once the plugin's function has returned."""
        return wire.write_reply([*self._outputs.values(), self._kept_rows, self._new_scores])

    def _find(self, name: str, type_: Type) -> Chunk:
        chunk = self._values.get(name)
        if chunk is None:
            raise LookupError(f"the description has no input or option {name!r}; it has {list(self._values)}")
        if chunk.type != type_:
            raise TypeError(f"{name!r} is of type {Type(chunk.type).name.lower()}, and not {type_.name.lower()}")
        return chunk

    def _check_single(self, name: str, type_: Type) -> None:
        if self._find(name, type_).length != 1:
            raise TypeError(f"{name!r} has a value for each item: call {type_.name.lower()}s({name!r})")

    def _set(self, name: str, type_: Type, column: Sized, payload: bytes) -> None:
        checks.one_per_item(_output(name), column, len(self))
        self._outputs[name] = wire.write_chunk(Role.OUTPUT, type_, name, len(self), payload)


def _output(name: str) -> str:
    return f"the output {name!r}"
