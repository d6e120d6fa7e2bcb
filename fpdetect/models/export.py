"""`export()`: a model as ONNX, or as a directory that transformers loads."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from fpdetect.checkpoints.directory import CARD_FILE, ONNX_FILE, RUN_RECORD_FILE, list_model_files
from fpdetect.checkpoints.download import resolve_model_directory
from fpdetect.checkpoints.model_card import build_model_card, is_generated_card
from fpdetect.checkpoints.settings import Settings, read_settings, save_settings
from fpdetect.errors import FpdetectError, require_extra
from fpdetect.models.transformers_export import (
    clean_run_record,
    has_transformers_weights,
    write_transformers_directory,
)
from fpdetect.utils.files import create_output_directory, open_output_path, write_atomically

if TYPE_CHECKING:
    from onnx import ModelProto


def export(
    model: str | Path,
    out: str | Path | None = None,
    *,
    format: Literal["onnx", "transformers"] = "onnx",
    waveform: bool = False,
    int8: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write a model in a form that runs without torch, or without fpdetect.

    Args:
        model: "default", "large", a model directory or a Hub id.
        out: The output directory. None adds `model.onnx` to the directory `model`.
        format: "onnx", or "transformers" for a self-contained directory that the Auto classes and
            `pipeline` load.
        waveform: For ONNX, take 16 kHz samples of any length instead of a window's features.
        int8: For ONNX, store the weights in 8 bits.
        overwrite: Replace an existing `model.onnx`, or a model in `out`.

    Returns:
        The output directory, which `fpdetect.load` accepts.

    Raises:
        FpdetectError: The options conflict, the model cannot be read, or the output exists.
    """
    if format not in ("onnx", "transformers"):
        raise FpdetectError(f"`format` must be onnx or transformers, got {format!r}")
    if format != "onnx" and (waveform or int8):
        raise FpdetectError("`waveform` and `int8` apply only to the onnx format")
    source = resolve_model_directory(model)
    if out is None and source != Path(model).expanduser():
        raise FpdetectError(f"{model}: not a local model directory; give `out`")
    directory = source if out is None else Path(out)
    if directory.suffix == ".onnx":
        raise FpdetectError(f"{directory}: `out` is a directory, for the model and its settings")
    is_in_place = directory.exists() and directory.samefile(source)
    if is_in_place and (format != "onnx" or waveform or not has_transformers_weights(source)):
        raise FpdetectError(f"{model}: this export needs another directory; give `out`")
    if is_in_place:
        read_settings(source)  # Refuses a clip classifier.
        with open_output_path(source / ONNX_FILE, overwrite) as temporary:
            temporary.write_bytes(_build_network(source, int8).SerializeToString())
        return directory
    with _open_model_directory(directory, overwrite) as temporary:
        if format == "onnx":
            _write_onnx_directory(source, read_settings(source), temporary, waveform, int8)
        else:
            _write_with_card(source, temporary, directory.resolve().name)
    return directory


@contextmanager
def _open_model_directory(directory: Path, overwrite: bool) -> Iterator[Path]:
    """`create_output_directory`, which with `overwrite` also replaces an earlier model."""
    old_files = list_model_files(directory)
    if not old_files:
        with create_output_directory(directory) as temporary:
            yield temporary
        return
    if not overwrite:
        raise FpdetectError(f"{directory}: it holds a model; `overwrite` replaces it")
    card_path = directory / CARD_FILE
    if card_path.is_file() and is_generated_card(card_path.read_bytes()):
        old_files.append(card_path)
    other_entries = set(directory.iterdir()) - set(old_files)
    if other_entries:
        name = min(other_entries).name
        raise FpdetectError(f"{directory}: it holds more than a model ({name}); give another `out`")
    with write_atomically(directory) as temporary:
        temporary.mkdir()
        yield temporary
        for path in old_files:
            path.unlink()


def _write_with_card(source: Path, directory: Path, name: str) -> None:
    if not has_transformers_weights(source):
        raise FpdetectError(f"{source}: it has no safetensors weights, which transformers needs")
    write_transformers_directory(source, directory)
    (directory / CARD_FILE).write_bytes(build_model_card(directory, name).encode())


def _write_onnx_directory(
    source: Path, settings: Settings, directory: Path, waveform: bool, int8: bool
) -> None:
    graph = _build_network(source, int8)
    if waveform:
        from fpdetect.models.onnx_waveform import add_waveform_input

        graph = add_waveform_input(graph, settings)
        # Screening cuts pieces out of a window's features, which this graph computes itself.
        settings = replace(settings, features="waveform", window=settings.windowing, screen=0.0)
    (directory / ONNX_FILE).write_bytes(graph.SerializeToString())
    save_settings(settings, directory)
    if (source / RUN_RECORD_FILE).exists():
        shutil.copyfile(source / RUN_RECORD_FILE, directory / RUN_RECORD_FILE)
        clean_run_record(directory)


def _build_network(source: Path, int8: bool) -> "ModelProto":
    """Return the graph from `features` to `probabilities`, reusing `model.onnx` where it fits."""
    require_extra("train", "exporting to ONNX", "onnx")
    from fpdetect.models.onnx_graphs import is_quantized, quantize_products, read_graph

    has_weights = has_transformers_weights(source)
    if (source / ONNX_FILE).exists() and (int8 or not has_weights):
        graph = read_graph(source / ONNX_FILE)
        if not has_weights:
            if graph.graph.input[0].name != "features":
                raise FpdetectError(f"{source}: it already takes a waveform; export its original")
            return quantize_products(graph) if int8 and not is_quantized(graph) else graph
        if is_quantized(graph):  # Training calibrated its scales on the training data.
            return graph
    require_extra("train", "exporting to ONNX", "torch", "transformers", "onnxscript")
    from fpdetect.models.onnx import build_graph
    from fpdetect.models.serialization import load_model

    return build_graph(load_model(source), int8, source)
