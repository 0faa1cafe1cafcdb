"""The bytes of batches and replies, as recod's plugin ABI specifies them."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

VERSION = 1

Numbers = NDArray[np.float64]
Texts = NDArray[np.object_]

_BATCH_HEADER = struct.Struct("<IIdQ")
_REPLY_HEADER = struct.Struct("<II")
_CHUNK_HEADER = struct.Struct("<IIHHI")

# A store can hold text that is not UTF-8. With this error handler, such text goes back to recod unchanged.
_KEEP_BYTES = "surrogateescape"


class Role(IntEnum):
    """What a chunk is for."""

    IDS = 1
    SCORES = 2
    VALUE = 3
    OUTPUT = 4
    ROWS = 5
    ERROR = 6


class Type(IntEnum):
    """The type of a chunk's values."""

    NONE = 0
    TEXT = 1
    NUMBER = 2
    FLAG = 3
    TIME = 4
    LIST = 5
    VECTOR = 6


class List(NamedTuple):
    """A list of ids, each with a score."""

    ids: Texts
    scores: Numbers


class Chunk(NamedTuple):
    """One column of a batch."""

    role: int
    type: int
    name: str
    length: int  # the number of values
    payload: memoryview


def _aligned(size: int) -> int:
    return (size + 7) & ~7


def _padded(data: bytes) -> bytes:
    return data.ljust(_aligned(len(data)), b"\0")


def read_header(batch: bytes) -> tuple[float, int]:
    """Return a batch's time, in milliseconds since 1970, and its seed."""
    _, _, now, seed = _BATCH_HEADER.unpack_from(batch)
    return now, seed


def read_chunks(batch: bytes) -> Iterator[Chunk]:
    """Yield the chunks of a batch. Their payloads share its memory."""
    rest = memoryview(batch)[_BATCH_HEADER.size :]
    while rest:
        size, length, role, type_, name_size = _CHUNK_HEADER.unpack_from(rest)
        body = rest[_CHUNK_HEADER.size : size]
        yield Chunk(role, type_, str(body[:name_size], "utf-8"), length, body[_aligned(name_size) :])
        rest = rest[_CHUNK_HEADER.size + len(body) :]


def read_numbers(payload: memoryview, length: int) -> Numbers:
    """Return a view of the numbers at the start of a payload."""
    return np.frombuffer(payload, "<f8", length)


def read_texts(payload: memoryview, length: int) -> Texts:
    """Decode a text payload to an array of str."""
    offsets = np.frombuffer(payload, "<u4", length + 1).tolist()
    data = bytes(payload[4 * len(offsets) :][: offsets[-1]])
    if data.isascii():  # Offsets then count characters too, and decoding once is faster.
        joined = data.decode()
        texts = [joined[start:end] for start, end in pairwise(offsets)]
    else:
        texts = [data[start:end].decode(errors=_KEEP_BYTES) for start, end in pairwise(offsets)]
    return np.array(texts, dtype=object)


def read_nested(payload: memoryview, length: int) -> tuple[NDArray[np.uint32], Numbers, memoryview]:
    """Split a payload of vectors or lists into its offsets, all its numbers, and the bytes that follow."""
    offsets = np.frombuffer(payload, "<u4", length + 1)
    rest = payload[_aligned(offsets.nbytes) :]
    numbers = read_numbers(rest, int(offsets[-1]))
    return offsets, numbers, rest[numbers.nbytes :]


def _write_offsets(lengths: Iterable[int]) -> bytes:
    return np.fromiter(accumulate(lengths, initial=0), "<u4").tobytes()


def write_numbers(numbers: Numbers) -> bytes:
    """Encode a number payload. The rows of a 2-D array follow one another."""
    return numbers.astype("<f8", copy=False).tobytes()


def write_texts(texts: Iterable[str]) -> bytes:
    """Encode a text payload."""
    encoded = [text.encode(errors=_KEEP_BYTES) for text in texts]
    return _write_offsets(map(len, encoded)) + b"".join(encoded)


def write_vectors(vectors: Sequence[Numbers]) -> bytes:
    """Encode a vector payload."""
    return _padded(_write_offsets(map(len, vectors))) + b"".join(map(write_numbers, vectors))


def write_chunk(role: Role, type_: Type, name: str, length: int, payload: bytes) -> bytes:
    """Encode one chunk of a reply."""
    encoded_name = name.encode(errors="backslashreplace")
    body = _padded(encoded_name) + _padded(payload)
    return _CHUNK_HEADER.pack(_CHUNK_HEADER.size + len(body), length, role, type_, len(encoded_name)) + body


def write_reply(chunks: Iterable[bytes]) -> bytes:
    """Join chunks into a reply."""
    body = b"".join(chunks)
    return _REPLY_HEADER.pack(_REPLY_HEADER.size + len(body), VERSION) + body


def write_error(message: str) -> bytes:
    """Encode a reply that fails the step."""
    return write_reply([write_chunk(Role.ERROR, Type.NONE, message, 0, b"")])


def wrap(value: bytes) -> bytes:
    """Encode a google.protobuf.BytesValue: the tag of field 1, the size as a varint, and the bytes.

    The SDK does without the protobuf package, whose version often conflicts with a model's library.
    """
    header = bytearray(b"\x0a")
    size = len(value)
    while size >= 0x80:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    header.append(size)
    return bytes(header) + value


def unwrap(message: bytes) -> bytes:
    """Decode a google.protobuf.BytesValue that is not empty. The result is a copy, so its numbers are aligned."""
    last_of_size = 1
    while message[last_of_size] >= 0x80:
        last_of_size += 1
    return message[last_of_size + 1 :]
