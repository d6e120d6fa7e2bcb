"""The recordings and the standard checkpoint that `speed.py` times."""

from functools import cache
from pathlib import Path

import common
import numpy as np
import soundfile
from common import SAMPLE_RATE

import fpdetect
from fpdetect import audio
from fpdetect.utils.files import write_atomically

CLIP_SECONDS = 12
BLOCK_SECONDS = 6
STANDARD_OVERRIDES = [
    "frozen_layers=24",
    "sampling=crops",
    "seconds=4",
    "max_steps=600",
    "learning_rate=1e-2",
    "eval_strategy=steps",
    "per_device_train_batch_size=8",
    "gradient_accumulation_steps=1",
    "activation_checkpointing=false",
]


class SpeedInputs:
    """Creates each input on first use, in `work_directory`, by default from parliament clips."""

    def __init__(self, data_directory: Path, work_directory: Path) -> None:
        self._work_directory = work_directory
        self._train_clips = fpdetect.read_manifest(data_directory / "croatian-train.jsonl")
        self._dev_clips = fpdetect.read_manifest(data_directory / "croatian-dev.jsonl")
        self._call_clips = fpdetect.read_manifest(data_directory / "earnings-test.jsonl")
        self._read_clip = cache(audio.read)

    def get_recording(self, seconds: int, suffix: str = ".wav") -> Path:
        """Return a 16 kHz WAV or a 44.1 kHz MP3 of `seconds`, a multiple of `BLOCK_SECONDS`."""
        path = self._work_directory / f"{seconds}s{suffix}"
        if not path.exists():
            blocks = self._stream_blocks(BLOCK_SECONDS, seconds // BLOCK_SECONDS)
            partial_path = path.with_stem("partial")
            if suffix == ".mp3":
                common.write_mp3(partial_path, blocks, 44_100, 64_000)
            else:
                with soundfile.SoundFile(partial_path, "w", SAMPLE_RATE, 1) as file:
                    for block in blocks:
                        file.write(block)
            partial_path.rename(path)
        return path

    def get_call_recording(self, seconds: int) -> Path:
        """Return a WAV of earnings calls, in which screening can skip less than in parliament."""
        path = self._work_directory / f"{seconds}s-calls.wav"
        if not path.exists():
            samples = np.concatenate(list(map(self._read_clip, self._call_clips)))
            soundfile.write(path, np.resize(samples, seconds * SAMPLE_RATE), SAMPLE_RATE)
        return path

    def get_clip_directory(self, clip_count: int) -> Path:
        """Return a directory of `clip_count` WAV files of `CLIP_SECONDS` each."""
        blocks = self._stream_blocks(CLIP_SECONDS, clip_count)
        return self._write_directory(f"{clip_count}-clips", blocks)

    def get_event_directory(self) -> Path:
        """Return a directory of the 12 dev clips with the most events per second."""
        clips = _sort_by_event_density(self._dev_clips)[:12]
        return self._write_directory("events", map(audio.read, clips))

    def get_standard_checkpoint(self) -> Path:
        """Return the frozen 24-layer backbone with a linear classifier trained on 32 clips."""
        clips = _sort_by_event_density(self._train_clips)
        return common.train_if_missing(
            self._work_directory / "standard",
            "wav2vec2bert-paper",
            train=clips[:32],
            dev=clips[32:36],
            overrides=STANDARD_OVERRIDES,
        )

    def _stream_blocks(self, block_seconds: int, block_count: int):
        """Yield blocks of the concatenated clips, which repeat after 80 minutes."""
        clips = self._dev_clips + self._train_clips
        block_size = block_seconds * SAMPLE_RATE
        buffer = np.zeros(0, np.float32)
        clip_index = 0
        for _ in range(block_count):
            while len(buffer) < block_size:
                clip = clips[clip_index % len(clips)]
                buffer = np.concatenate([buffer, self._read_clip(clip)])
                clip_index += 1
            yield buffer[:block_size].clip(-1, 1)
            buffer = buffer[block_size:]

    def _write_directory(self, name: str, recordings) -> Path:
        directory = self._work_directory / name
        if not directory.exists():
            with write_atomically(directory) as temporary:
                temporary.mkdir()
                for index, samples in enumerate(recordings):
                    soundfile.write(temporary / f"{index:04}.wav", samples, SAMPLE_RATE)
        return directory


def _sort_by_event_density(clips: list[fpdetect.Clip]) -> list[fpdetect.Clip]:
    return sorted(clips, key=lambda clip: -len(clip.spans) / clip.duration)
