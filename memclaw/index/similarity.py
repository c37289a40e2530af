"""Cosines between a query and stored unit vectors, with numpy where it is installed."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from operator import mul


def pack(vector: Sequence[float]) -> bytes:
    """Half precision moves a cosine by less than 0.001."""
    return struct.pack(f"<{len(vector)}e", *vector)


def cosines(query: Sequence[float], packed: Sequence[bytes]) -> list[float]:
    try:
        import numpy
    except ImportError:
        unpack = struct.Struct(f"<{len(query)}e").unpack
        return [sum(map(mul, query, unpack(vector))) for vector in packed]
    matrix = numpy.frombuffer(b"".join(packed), "<f2").reshape(len(packed), len(query))
    # Row by row, so that a cosine does not depend on which other rows are in view.
    return list((matrix.astype("f4") * numpy.asarray(query, "f4")).sum(axis=1).tolist())
