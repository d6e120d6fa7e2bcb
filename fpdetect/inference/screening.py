"""The frames on which a screened model runs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class ScreeningContext:
    """How much a model reads around the frames that screening selected. All are frame counts.

    Attributes:
        margin: Also scored on each side, since an event may outlast the selected frames.
        left: Read before the scored frames.
        right: Read after them.
    """

    margin: int
    left: int
    right: int

    def expand_runs(self, runs: NDArray[np.intp]) -> Iterator[tuple[int, int]]:
        """Yield the frame ranges to score. `runs` whose contexts would overlap are joined."""
        if not len(runs):
            return
        max_distance = 2 * self.margin + self.left + self.right
        boundaries = np.flatnonzero(runs[1:, 0] - runs[:-1, 1] > max_distance) + 1
        for group in np.split(runs, boundaries):
            yield max(int(group[0, 0]) - self.margin, 0), int(group[-1, 1]) + self.margin


COMPACT_CONTEXT = ScreeningContext(margin=6, left=18, right=18)
BACKBONE_CONTEXT = ScreeningContext(margin=10, left=55, right=25)
"""The left context is longer because w2v-bert's convolutions are causal."""
