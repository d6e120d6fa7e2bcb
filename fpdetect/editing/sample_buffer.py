"""Random access to the recent part of a stream of samples."""

from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray


class SampleBuffer:
    """Reads `blocks`, each shaped `(samples, channel_count)`, as far as requests need them."""

    def __init__(self, blocks: Iterable[NDArray[Any]], channel_count: int) -> None:
        self._blocks = iter(blocks)
        self._empty = np.zeros((0, channel_count), np.float32)
        self._buffered: deque[tuple[int, NDArray[Any]]] = deque()
        self._end_index = 0
        self._discarded_index = 0

    def discard_before(self, index: int) -> None:
        """Declare that no sample before `index` will be read."""
        self._discarded_index = index
        while self._buffered and self._buffered[0][0] + len(self._buffered[0][1]) <= index:
            self._buffered.popleft()

    def read(self, start_index: int, end_index: int) -> NDArray[Any]:
        """Return a copy of a range of samples, which is shorter if the stream ends in it."""
        while self._end_index < end_index:
            block = next(self._blocks, None)
            if block is None:
                break
            self._buffered.append((self._end_index, block))
            self._end_index += len(block)
            self.discard_before(self._discarded_index)
        parts = [
            block[max(start_index - offset, 0) : end_index - offset]
            for offset, block in self._buffered
            if offset < end_index and start_index < offset + len(block)
        ]
        return np.concatenate([self._empty, *parts])
