"""The schema of `fpdetect.json`, which says how to run a model directory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from fpdetect.audio.filterbank import Normalization
from fpdetect.checkpoints.directory import (
    CONFIG_FILE,
    SETTINGS_FILE,
    read_json,
    read_optional_json,
    write_json,
)
from fpdetect.core.decoding import PRESETS, Decoding
from fpdetect.core.types import FILLED_PAUSE
from fpdetect.core.windowing import Windowing
from fpdetect.errors import FpdetectError

FORMAT_VERSION = 1
BACKGROUND = "background"
EMBEDDED_SETTINGS_KEY = "fpdetect"
"""The key of a copy of the settings in `config.json`, which survives `save_pretrained`."""
WAVEFORM_MODEL_TYPES = ("wav2vec2", "wavlm", "hubert")
"""The backbones that read samples. XLS-R is a wav2vec2."""

_WINDOWING: dict[str, Windowing] = {
    "stock": Windowing(1000, 100),  # Up to 30 s is one window, as in the published recipe.
    "window": Windowing(600, 50),
    "waveform": Windowing(600, 50),
    "sliding": Windowing(6000, 260),  # The context covers the sliding mean and the convolutions.
}


@dataclass(frozen=True)
class Settings:
    """The settings of a frame classifier.

    Attributes:
        labels: The events that the model detects.
        features: The network's input: a normalization of the filterbank, or "waveform".
        decoding: The "balanced" preset.
        screen: Above 0, the model runs only near frames to which a cheaper one gives more than
            this probability: the first pass for a compact model, and else the default model.
        types: The types of the first label, such as "uh" and "um". Each is a class of the network.
        presets: Decoding settings for "precision" and "recall".
        window: Replaces the windowing that goes with `features`.

    Raises:
        FpdetectError: `screen` is out of range.
    """

    labels: tuple[str, ...] = (FILLED_PAUSE,)
    features: Normalization = "stock"
    decoding: Decoding = field(default_factory=Decoding)
    screen: float = 0.0
    types: tuple[str, ...] = ()
    presets: dict[str, Decoding] = field(default_factory=dict, hash=False)
    window: Windowing | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.screen, int | float) and 0 <= self.screen <= 1):
            raise FpdetectError(f"`screen` must be a number from 0 to 1, got {self.screen!r}")

    @property
    def classes(self) -> tuple[str, ...]:
        """The name of each output class of the network."""
        return (BACKGROUND, *(self.types or self.labels[:1]), *self.labels[1:])

    @property
    def is_compact(self) -> bool:
        """Whether the model is a compact one, whose output does not depend on its window."""
        return self.features == "sliding"

    @property
    def windowing(self) -> Windowing:
        """How a long recording is split into network inputs."""
        return self.window or _WINDOWING[self.features]

    def get_preset(self, name: str | None) -> Decoding:
        """Return the decoding settings of a preset; None is "balanced".

        Raises:
            FpdetectError: The name is unknown, or the model has not been tuned for it.
        """
        if name is None or name == "balanced":
            return self.decoding
        if name not in PRESETS:
            raise FpdetectError(f"`preset` must be one of {', '.join(PRESETS)}, got {name!r}")
        if name not in self.presets:
            raise FpdetectError(f"the model has no {name} preset; `fpdetect tune` stores one")
        return self.presets[name]


@dataclass(frozen=True)
class HeadSettings:
    """The settings of a model that classifies whole clips.

    Attributes:
        head: "cnn", "text" or "fusion".
        target: The manifest field that the model predicts.
        classes: The name of each output class.
        weight: In a fusion, the weight of the first model.
    """

    head: str
    target: str = FILLED_PAUSE
    classes: tuple[str, ...] = (BACKGROUND, FILLED_PAUSE)
    weight: float = 1.0

    @property
    def detects(self) -> bool:
        """Whether the target is the presence of a filled pause."""
        return self.target == FILLED_PAUSE


def serialize_settings(settings: Settings | HeadSettings) -> dict[str, Any]:
    """Return the contents of `fpdetect.json` for `settings`."""
    values = {key: value for key, value in asdict(settings).items() if value is not None}
    return {"format_version": FORMAT_VERSION, **values}


def save_settings(settings: Settings | HeadSettings, directory: Path) -> None:
    """Write `fpdetect.json` in `directory`, and update the copy in its config if it has one."""
    record = serialize_settings(settings)
    write_json(directory / SETTINGS_FILE, record)
    config = read_optional_json(directory / CONFIG_FILE)
    if EMBEDDED_SETTINGS_KEY in config:
        write_json(directory / CONFIG_FILE, config | {EMBEDDED_SETTINGS_KEY: record})


def read_settings(directory: Path) -> Settings:
    """Return the settings of a frame classifier.

    Args:
        directory: A model directory. Without `fpdetect.json`, its config gives the settings.

    Raises:
        FpdetectError: The settings are invalid, or are those of a clip classifier.
    """
    path = directory / SETTINGS_FILE
    if not path.exists():
        return derive_settings(read_json(directory / CONFIG_FILE), directory / CONFIG_FILE)
    return _parse_settings(read_json(path), path)


def derive_settings(config: dict[str, Any], source: str | Path) -> Settings:
    """Return the settings that a transformers config holds or implies.

    Args:
        config: The contents of `config.json`.
        source: The config's path or model name, for error messages.

    Raises:
        FpdetectError: The embedded settings are invalid.
    """
    class_names = config.get("id2label") or {}
    labels = tuple(str(class_names[key]) for key in sorted(class_names, key=int)[1:])
    if len(labels) < 2:
        labels = (FILLED_PAUSE,)
    types = tuple(config.get("type_names") or ())
    implied = Settings(labels, _get_default_features(str(config.get("model_type"))), types=types)
    if EMBEDDED_SETTINGS_KEY not in config:
        return implied
    settings = _parse_settings(config[EMBEDDED_SETTINGS_KEY], Path(source))
    if len(settings.classes) != len(implied.classes):  # Its classifier has been replaced.
        return replace(implied, features=settings.features)
    return settings


def read_head_settings(directory: Path) -> HeadSettings | None:
    """Return the settings of a clip classifier, or None if `directory` has a frame classifier.

    Raises:
        FpdetectError: The settings are invalid.
    """
    path = directory / SETTINGS_FILE
    record: dict[str, Any] | None
    if path.exists():
        record = read_json(path)
    else:
        path = directory / CONFIG_FILE
        record = read_optional_json(path).get(EMBEDDED_SETTINGS_KEY)
        if record is None:
            return None
    with _validate_record(record, path):
        if "head" not in record:
            return None
        if record["head"] not in ("cnn", "text", "fusion"):
            raise ValueError(f"unknown head {record['head']!r}")
        return HeadSettings(
            record["head"], record["target"], tuple(record["classes"]), float(record["weight"])
        )


def _get_default_features(model_type: str) -> Normalization:
    architecture = model_type.removeprefix("fpdetect-")
    if architecture in WAVEFORM_MODEL_TYPES:
        return "waveform"
    return "sliding" if architecture == "compact" else "stock"


def _parse_settings(record: dict[str, Any], path: Path) -> Settings:
    with _validate_record(record, path):
        if "head" in record:
            raise ValueError(f"a {record['head']} head has no frames; use `fpdetect classify`")
        if record["features"] not in get_args(Normalization):
            raise ValueError(f"unknown features {record['features']!r}")
        presets = dict(record.get("presets", {}))
        return Settings(
            labels=_parse_names("labels", record["labels"]),
            features=record["features"],
            decoding=Decoding(**record.get("decoding", {})),
            screen=record.get("screen", 0.0),
            types=_parse_names("types", record.get("types", [])),
            presets={name: Decoding(**values) for name, values in presets.items()},
            window=_parse_window(record["window"]) if record.get("window") else None,
        )


def _parse_names(key: str, value: object) -> tuple[str, ...]:
    if not (isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)):
        raise ValueError(f"{key} must be a list of strings, got {value!r}")
    return tuple(value)


def _parse_window(record: dict[str, Any]) -> Windowing:
    window = Windowing(int(record["length"]), int(record["context"]))
    if not 0 <= 2 * window.context < window.length:
        raise ValueError(f"the window's context must be under half its length, got {record}")
    return window


@contextmanager
def _validate_record(record: dict[str, Any], path: Path) -> Iterator[None]:
    """Check the format version, and report an error in the block as one about `path`."""
    try:
        version = record["format_version"]
        if version != FORMAT_VERSION:
            raise ValueError(
                f"format_version is {version!r}, and this fpdetect reads {FORMAT_VERSION}; "
                "upgrade fpdetect"
            )
        yield
    except KeyError as error:
        raise FpdetectError(f"{path}: {error} is missing") from error
    except (TypeError, ValueError, FpdetectError) as error:
        raise FpdetectError(f"{path}: {error}") from error
