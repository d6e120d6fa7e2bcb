"""A model as a self-contained directory, which transformers loads where fpdetect is absent."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from fpdetect.checkpoints.directory import (
    CODE_FILE_PREFIX,
    CONFIG_FILE,
    FUSION_PARTS,
    PREPROCESSOR_FILE,
    RUN_RECORD_FILE,
    SETTINGS_FILE,
    copy_model,
    read_json,
    read_optional_json,
    write_json,
)
from fpdetect.checkpoints.model_card import PIPELINE_TASK
from fpdetect.checkpoints.provenance import remove_local_paths
from fpdetect.checkpoints.settings import (
    EMBEDDED_SETTINGS_KEY,
    HeadSettings,
    Settings,
    read_head_settings,
    read_settings,
    save_settings,
)
from fpdetect.errors import FpdetectError, require_extra
from fpdetect.models.architectures import (
    FRAME_AUTO_CLASS,
    Architecture,
    describe_labels,
    get_architecture,
)
from fpdetect.models.remote_code import get_flat_name, write_remote_code

_EXTRACTOR_MODULE = "fpdetect.models.feature_extractor"
_PIPELINE_MODULE = "fpdetect.inference.pipeline"


def has_transformers_weights(directory: Path) -> bool:
    """Return whether `directory`, or a part of the fusion in it, has safetensors weights."""
    parents = [directory, *(directory / part for part in FUSION_PARTS)]
    return any(any(parent.glob("model*.safetensors")) for parent in parents)


def write_transformers_directory(source: Path, target: Path) -> None:
    """Write the model in `source` to the empty directory `target`, with no local path in it.

    Weights that exist only as ONNX are copied as they are. torch is needed only where `source`
    holds heads without their backbone.

    Raises:
        FpdetectError: `source` does not hold a trained model.
    """
    copy_model(source, target)
    for directory in (target, *(target / part for part in FUSION_PARTS)):
        for stale_module in directory.glob(f"{CODE_FILE_PREFIX}*.py"):
            stale_module.unlink()
        clean_run_record(directory)
        if any(directory.glob("model*.safetensors")):
            _convert_directory(source / directory.relative_to(target), directory)


def clean_run_record(directory: Path) -> None:
    """Rewrite the `training.json` in `directory`, if there is one, without local paths."""
    path = directory / RUN_RECORD_FILE
    if path.exists():
        run_record = read_json(path)
        remove_local_paths(run_record)
        write_json(path, run_record)


def _convert_directory(source: Path, directory: Path) -> None:
    """Convert `directory`, a copy of `source`, in place."""
    settings = read_head_settings(source) or read_settings(source)
    config = read_json(source / CONFIG_FILE)
    architecture = get_architecture(config.get("model_type"), source)
    _check_is_trained(source, config, architecture)
    if config.get("backbone"):
        _merge_backbone(source, settings, directory)
        config["source_backbone"] = config.pop("backbone")
    config.pop("_name_or_path", None)  # transformers used to record a local path here.
    if isinstance(settings, Settings):
        settings = replace(settings, screen=0.0)  # The pipeline has no screening model.
        config |= describe_labels(settings)
    architecture.set_identity(config)
    modules = [architecture.module]
    config["auto_map"] = _build_auto_map(architecture, config)
    if isinstance(settings, Settings):
        pipeline = _format_class_reference(_PIPELINE_MODULE, "FilledPauseDetectionPipeline")
        task = {"impl": pipeline, "pt": [FRAME_AUTO_CLASS], "type": "audio"}
        config["custom_pipelines"] = {PIPELINE_TASK: task}
        modules += [_PIPELINE_MODULE, _EXTRACTOR_MODULE]
        _write_frame_extractor(directory, settings, architecture.is_standard(config))
    elif settings.head == "cnn":
        modules.append(_EXTRACTOR_MODULE)
        _write_extractor(directory, "SpectrogramFeatureExtractor", {})
    write_json(directory / CONFIG_FILE, config | {EMBEDDED_SETTINGS_KEY: {}})
    save_settings(settings, directory)
    write_remote_code(modules, directory)


def _check_is_trained(source: Path, config: dict[str, Any], architecture: Architecture) -> None:
    class_names = {architecture.standard_class_name, architecture.model_class_name}
    is_classifier = not class_names.isdisjoint(config.get("architectures") or ())
    if not is_classifier and not (source / SETTINGS_FILE).exists():
        raise FpdetectError(f"{source}: not a trained frame classifier")


def _merge_backbone(source: Path, settings: Settings | HeadSettings, directory: Path) -> None:
    require_extra("train", "joining heads with their backbone", "torch", "transformers")
    from fpdetect.models.serialization import load_model, save_model

    model = load_model(source)
    model.config.backbone = None
    save_model(model, settings, directory)


def _build_auto_map(architecture: Architecture, config: dict[str, Any]) -> dict[str, str]:
    model_class = _format_class_reference(architecture.module, architecture.model_class_name)
    if architecture.is_standard(config):
        return {architecture.auto_class_name: model_class}
    return {
        "AutoConfig": _format_class_reference(architecture.module, architecture.config_class_name),
        "AutoModel": model_class,
        architecture.auto_class_name: model_class,
    }


def _write_frame_extractor(directory: Path, settings: Settings, is_standard: bool) -> None:
    """Keep a standard extractor that gives the same features, for use without remote code."""
    values: dict[str, Any] = {"features": settings.features}
    if is_standard and settings.features in ("stock", "waveform"):
        values = read_optional_json(directory / PREPROCESSOR_FILE) | values
    _write_extractor(directory, "FrameFeatureExtractor", values)


def _write_extractor(directory: Path, class_name: str, values: dict[str, Any]) -> None:
    auto_map = {"AutoFeatureExtractor": _format_class_reference(_EXTRACTOR_MODULE, class_name)}
    record = {"feature_extractor_type": class_name, **values, "auto_map": auto_map}
    write_json(directory / PREPROCESSOR_FILE, record)


def _format_class_reference(module: str, class_name: str) -> str:
    return f"{get_flat_name(module)}.{class_name}"
