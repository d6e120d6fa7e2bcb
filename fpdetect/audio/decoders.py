"""Choosing the decoder for a file."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from fpdetect.audio.blocks import AudioInfo, Decoder
from fpdetect.audio.containers import ByteRange, find_concatenated_files
from fpdetect.audio.sndfile_decoder import SNDFILE_MAGIC, open_sndfile_decoder
from fpdetect.errors import FpdetectError, summarize_exception

SUFFIXES = frozenset(
    ".3g2 .3ga .3gp .aac .ac3 .adts .aif .aifc .aiff .amr .ape .asf .au .avi .awb .bwf .caf .dss "
    ".dts .dv .eac3 .f4a .f4v .flac .flv .m2ts .m4a .m4b .m4r .m4v .mka .mkv .mov .mp2 .mp3 .mp4 "
    ".mpa .mpc .mpeg .mpg .mpga .mts .mxf .oga .ogg .ogv .opus .qt .ra .rf64 .rm .shn .snd .sph "
    ".spx .ts .tta .vob .voc .w64 .wav .wave .weba .webm .wma .wmv .wv".split()
)
"""The suffixes of recordings in a directory. A file given by name may have any suffix."""

_GIT_LFS_POINTER = b"version https://git-lfs"


@contextmanager
def open_decoder(path: Path) -> Iterator[Decoder]:
    """Open a recording. A pipe is first copied to a temporary file.

    Raises:
        FpdetectError: The file is missing, unreadable or not audio.
    """
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
            if _is_pipe_mode(os.fstat(file.fileno()).st_mode):
                copy_path = stack.enter_context(copy_to_temporary_file(file, str(path)))
                yield stack.enter_context(open_decoder(copy_path))
            else:
                yield _create_decoder(path, file, stack)
        except OSError as error:
            raise FpdetectError(f"{path}: {summarize_exception(error)}") from error


def _create_decoder(path: Path, file: BinaryIO, stack: ExitStack) -> Decoder:
    header = file.read(len(_GIT_LFS_POINTER))
    if not header:
        raise FpdetectError(f"{path}: the file is empty")
    if header == _GIT_LFS_POINTER:
        raise FpdetectError(f"{path}: a Git LFS pointer, not audio; run `git lfs pull`")
    links = find_concatenated_files(path, file)

    def open_ffmpeg() -> Decoder:
        return _open_ffmpeg_decoder(path, links, stack)

    if header.startswith(SNDFILE_MAGIC) and len(links) == 1:
        return open_sndfile_decoder(path, file, stack, open_ffmpeg) or open_ffmpeg()
    return open_ffmpeg()


def _open_ffmpeg_decoder(path: Path, links: list[ByteRange], stack: ExitStack) -> Decoder:
    from fpdetect.audio.ffmpeg_decoder import FfmpegDecoder
    from fpdetect.audio.ffmpeg_source import FfmpegSource

    return FfmpegDecoder(FfmpegSource(path, links, stack))


def probe_audio(path: Path) -> AudioInfo:
    """Return what a recording's header declares.

    Raises:
        FpdetectError: The file is unreadable or not audio, or is a pipe, which this would consume.
    """
    if is_pipe(path):
        raise FpdetectError(f"{path}: a pipe can be read only once; save it to a file first")
    with open_decoder(path) as decoder:
        return decoder.info


def is_pipe(path: Path) -> bool:
    """Return whether `path` is a pipe or a socket, such as a piped `/dev/stdin`."""
    try:
        return _is_pipe_mode(path.stat().st_mode)
    except OSError:
        return False


def _is_pipe_mode(mode: int) -> bool:
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


@contextmanager
def copy_to_temporary_file(file: BinaryIO, name: str) -> Iterator[Path]:
    """Yield the path of a seekable copy of `file`. Errors in the block refer to it as `name`."""
    with tempfile.TemporaryDirectory(prefix="fpdetect-") as directory:
        suffix = Path(name).suffix.lower()
        path = Path(directory, "audio" + (suffix if suffix in SUFFIXES else ""))
        with path.open("wb") as copy:
            shutil.copyfileobj(file, copy)
        try:
            yield path
        except FpdetectError as error:
            error.args = (str(error).replace(str(path), name),)
            raise
