"""Per-frame arrays on disk: computed once for each clip, then read one crop at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from fpdetect import audio
from fpdetect.core.grid import SAMPLE_RATE
from fpdetect.core.types import Clip
from fpdetect.utils.concurrency import get_core_count, limit_blas_threads
from fpdetect.utils.files import get_cache_directory, write_atomically
from fpdetect.utils.hashing import hash_values
from fpdetect.utils.progress import create_progress_bar

_MAX_THREADS = 8
_BLOCK_FRAMES = 3000


@dataclass(frozen=True)
class SpeedPerturbedClip:
    """A clip resampled to play at `speed`, which also scales its pitch and formants."""

    clip: Clip
    speed: float = 1.0

    def stream_samples(self) -> Iterator[audio.Samples]:
        """Yield blocks of 16 kHz mono samples."""
        blocks = audio.stream_clip(self.clip)
        if self.speed == 1:
            yield from blocks
            return
        resampler = soxr.ResampleStream(SAMPLE_RATE * self.speed, SAMPLE_RATE, 1)
        yield from map(resampler.resample_chunk, blocks)
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)

    @property
    def key(self) -> str:
        """A cache key that depends on the audio and not on its annotation."""
        clip = self.clip
        status = clip.audio.stat()
        file_identity = (clip.audio.resolve(), status.st_size, status.st_mtime_ns)
        return hash_values(*file_identity, clip.time_range, clip.channel, self.speed)


@dataclass(frozen=True)
class CachedArray:
    """A file with one `row_dtype` record per frame. Slicing reads only the requested rows."""

    path: Path
    row_dtype: np.dtype[Any]

    def __len__(self) -> int:
        return self.path.stat().st_size // self.row_dtype.itemsize

    def __getitem__(self, frames: slice) -> NDArray[Any]:
        start, end, _ = frames.indices(len(self))
        offset = start * self.row_dtype.itemsize
        return np.fromfile(self.path, self.row_dtype, max(end - start, 0), offset=offset)

    def iterate_blocks(self) -> Iterator[NDArray[Any]]:
        """Yield all rows, in blocks of bounded size."""
        for start in range(0, len(self), _BLOCK_FRAMES):
            yield self[start : start + _BLOCK_FRAMES]


@dataclass(frozen=True)
class CachedFeatureExtractor:
    """A function from a clip to per-frame features, with its results cached on disk.

    Attributes:
        name: Prefix of the cache directory, and title of the progress bar.
        key: A digest that changes whenever `compute` would give other values.
        width: The number of values per frame.
        compute: Yields blocks of rows for a clip.
        dtype: The storage type.
    """

    name: str
    key: str
    width: int
    compute: Callable[[SpeedPerturbedClip], Iterable[NDArray[Any]]]
    dtype: type = np.float16

    @property
    def row_dtype(self) -> np.dtype[Any]:
        """The type of one frame's record."""
        return np.dtype((self.dtype, (self.width,)))

    def get_array(self, clip: SpeedPerturbedClip) -> CachedArray:
        """Return the clip's features, which exist once `fill_cache` has been called with it."""
        directory = get_cache_directory() / f"{self.name}-{self.key}"
        return CachedArray(directory / clip.key, self.row_dtype)

    def fill_cache(self, clips: Sequence[SpeedPerturbedClip]) -> None:
        """Compute the features that are not cached yet, largest file first."""
        missing = {clip.key: clip for clip in clips if not self.get_array(clip).path.exists()}
        sizes = {key: clip.clip.audio.stat().st_size for key, clip in missing.items()}
        keys = sorted(missing, key=sizes.__getitem__, reverse=True)
        pool = ThreadPoolExecutor(min(get_core_count(), _MAX_THREADS))
        try:
            with limit_blas_threads(), create_progress_bar(self.name, sum(sizes.values())) as bar:
                completed = pool.map(self._write_array, map(missing.__getitem__, keys))
                for key, _ in zip(keys, completed, strict=True):
                    bar.update(sizes[key])
        finally:
            pool.shutdown(cancel_futures=True)

    def _write_array(self, clip: SpeedPerturbedClip) -> None:
        with write_atomically(self.get_array(clip).path) as temporary, temporary.open("wb") as file:
            for rows in self.compute(clip):
                file.write(rows.astype(self.dtype).tobytes())
