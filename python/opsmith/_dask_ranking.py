"""Top-k over a chunked axis that never holds a whole row, for rows too long for one worker."""

from typing import Any

import numpy as np

from ._built_in import top_k_along
from ._foreign import Array


def top_k(array: Array, k: int, axis: int, largest: bool) -> list[Array]:
    """Takes the best of each chunk, then the best of those. Chunks stay in order, so ties fall as in one row."""
    pairs = np.dtype([("value", array.dtype.newbyteorder("=")), ("index", np.int64)], align=True)
    meta = np.empty((0,) * array.ndim, pairs)
    options = {"k": k, "axis": axis, "largest": largest, "meta": meta}

    def along_axis(chunks: tuple[tuple[int, ...], ...], lengths: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
        return (*chunks[:axis], lengths, *chunks[axis + 1 :])

    kept = along_axis(array.chunks, tuple(min(k, length) for length in array.chunks[axis]))
    candidates = array.map_blocks(_best_of_chunk, pairs=pairs, chunks=kept, **options)
    joined = candidates.rechunk([-1 if at == axis else "auto" for at in range(array.ndim)])
    best = joined.map_blocks(_best_of_candidates, chunks=along_axis(joined.chunks, (k,)), **options)
    return [best[field].map_blocks(np.array, meta=meta[field]) for field in ("value", "index")]


def _best_of_chunk(chunk: Array, k: int, axis: int, largest: bool, pairs: Any, block_info: Any) -> Array:
    values, indices = top_k_along(chunk, min(k, chunk.shape[axis]), axis, largest)
    best = np.empty(values.shape, pairs)
    best["value"], best["index"] = values, indices + block_info[0]["array-location"][axis][0]
    return best


def _best_of_candidates(candidates: Array, k: int, axis: int, largest: bool) -> Array:
    return np.take_along_axis(candidates, top_k_along(candidates["value"], k, axis, largest)[1], axis)
