"""Long audio as overlapping windows, whose kept frames concatenate to the whole recording."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpdetect.core.grid import HOP, OVERHANG


class Window(NamedTuple):
    """Samples or frames in `data`, and in `keep` the frames that belong in the joined result."""

    data: NDArray[Any]
    keep: slice


@dataclass(frozen=True)
class Windowing:
    """Windows of `length` frames, of which `context` at each inner boundary are discarded.

    Nothing is padded. The last window absorbs the remainder, up to half a length more, so that
    no frame is scored with too little context.
    """

    length: int
    context: int

    def over_samples(self, blocks: Iterable[NDArray[np.float32]]) -> Iterator[Window]:
        """Yield windows of a stream of sample blocks."""
        return self._split(blocks, HOP, OVERHANG)

    def over_frames(self, blocks: Iterable[NDArray[Any]]) -> Iterator[Window]:
        """Yield windows of a stream of blocks that have a row per frame."""
        return self._split(blocks, 1, 0)

    def _split(self, blocks: Iterable[NDArray[Any]], hop: int, overhang: int) -> Iterator[Window]:
        split_size = (self.length * 3 // 2 + 1) * hop + overhang
        pending: list[NDArray[Any]] = []
        buffered_count = 0
        keep_start = 0
        for block in blocks:
            pending.append(block)
            buffered_count += len(block)
            if buffered_count < split_size:
                continue
            data = _concatenate_blocks(pending)
            while len(data) >= split_size:
                keep = slice(keep_start, self.length - self.context)
                yield Window(data[: self.length * hop + overhang], keep)
                data = data[(self.length - 2 * self.context) * hop :]
                keep_start = self.context
            pending = [data]
            buffered_count = len(data)
        if buffered_count >= hop + overhang:
            yield Window(_concatenate_blocks(pending), slice(keep_start, None))


def _concatenate_blocks(blocks: list[NDArray[Any]]) -> NDArray[Any]:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
