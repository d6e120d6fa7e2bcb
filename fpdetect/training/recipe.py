"""A recipe: a TOML file with the tables `model`, `data`, `loss` and `trainer`."""

import difflib
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from transformers import TrainingArguments

from fpdetect.audio.filterbank import Normalization
from fpdetect.core.types import FILLED_PAUSE
from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.models.architectures import ARCHITECTURES, Architecture

ADAPT_RECIPE = Path(__file__).with_name("adapt.toml")
ADAPT_COMPACT_RECIPE = Path(__file__).with_name("adapt-compact.toml")
DISTILL_RECIPE = Path(__file__).with_name("distil.toml")

Count = Annotated[int, Meta(ge=1)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Speeds = Annotated[tuple[Annotated[float, Meta(ge=0.5, le=2)], ...], Meta(min_length=1)]

ModelKind = Literal["wav2vec2bert", "wav2vec2", "wavlm", "hubert", "compact", "cnn", "text"]


class ModelRecipe(Struct, frozen=True):
    """The `[model]` table. An omitted setting is inherited from `base`."""

    kind: ModelKind = "wav2vec2bert"
    base: str | None = None
    keep_better: bool = True
    layers: Count | None = None
    frozen_layers: Annotated[int, Meta(ge=0)] | None = None
    head_width: Annotated[int, Meta(ge=0)] | None = None
    head_count: Count | None = None
    features: Normalization | None = None
    teacher: str | None = None
    embeddings: str | None = None
    config: dict[str, Any] = {}

    @property
    def architecture(self) -> Architecture:
        """The model class that `kind` names."""
        return ARCHITECTURES["wav2vec2-bert" if self.kind == "wav2vec2bert" else self.kind]


class Source(Struct, frozen=True):
    """One training manifest. An omitted setting is inherited from `[data]`."""

    manifest: str
    weight: Annotated[float, Meta(gt=0)] | None = None
    speeds: Speeds | None = None
    on_event: Fraction | None = None
    teacher_share: Fraction | None = None
    noise: bool = False
    use_teacher: bool = True
    min_clip_seconds: Annotated[float, Meta(gt=0)] | None = None
    max_clip_seconds: Annotated[float, Meta(gt=0)] | None = None


class DataRecipe(Struct, frozen=True):
    """The `[data]` table."""

    sources: tuple[Source, ...] = ()
    dev: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    target: str = FILLED_PAUSE
    sampling: Literal["crops", "chunks"] = "crops"
    seconds: Annotated[float, Meta(ge=0.2, le=120)] = 4.0
    overlap: Annotated[float, Meta(ge=0, lt=1)] = 0.5
    speeds: Speeds = (1.0,)
    on_event: Fraction = 0.5
    teacher_share: Fraction = 0.5
    augment: bool = False
    augment_probability: Fraction = 1.0


class LossRecipe(Struct, frozen=True):
    """The `[loss]` table."""

    alpha: Fraction = 0.25
    states_weight: Annotated[float, Meta(ge=0)] = 1.5
    retention_weight: Annotated[float, Meta(ge=0)] = 0.0


class Recipe(Struct, frozen=True):
    """A whole recipe. docs/training.md describes each key."""

    model: ModelRecipe = ModelRecipe()
    data: DataRecipe = DataRecipe()
    loss: LossRecipe = LossRecipe()
    trainer: dict[str, Any] = {}

    def as_dict(self) -> dict[str, Any]:
        """Return the recipe as plain dictionaries."""
        record: dict[str, Any] = msgspec.to_builtins(self)
        return record


_KEYS: dict[str, tuple[str, ...]] = {
    "model": ModelRecipe.__struct_fields__,
    "data": DataRecipe.__struct_fields__,
    "loss": LossRecipe.__struct_fields__,
    "trainer": tuple(TrainingArguments.__dataclass_fields__),
}


def read_recipe(path: Path, overrides: Iterable[str] = ()) -> Recipe:
    """Read and validate a recipe.

    Args:
        path: The TOML file.
        overrides: Each is `key=value`: `trainer.learning_rate=1e-4`, or `learning_rate=1e-4`.

    Raises:
        FpdetectError: The file is unreadable, or a key or a value is invalid.
    """
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise FpdetectError(f"{path}: {summarize_exception(error)}") from error
    try:
        _check_keys(tables, _KEYS, "")
        for override in overrides:
            _apply_override(tables, override)
        for name, table in tables.items():
            _check_keys(table, _KEYS[name], f"{name}.")
        recipe = msgspec.convert(tables, Recipe)
        for source in tables.get("data", {}).get("sources", ()):
            _check_keys(source, Source.__struct_fields__, "data.sources.")
        known = recipe.model.architecture.config_class().to_dict()
        _check_keys(recipe.model.config, known, "model.config.")
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise FpdetectError(f"{path}: {summarize_exception(error).replace('$.', '')}") from error
    return recipe


def _check_keys(table: Any, known: Iterable[str], prefix: str) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"{prefix.rstrip('.')} must be a table")
    for key in sorted(table.keys() - set(known)):
        qualified_keys = [f"{name}.{key}" for name, keys in _KEYS.items() for key in keys]
        matches = [prefix + name for name in difflib.get_close_matches(key, list(known), 1)]
        matches = matches or [name for name in qualified_keys if name.endswith(f".{key}")]
        hint = f"; did you mean {matches[0]}?" if matches else ""
        raise ValueError(f"unknown key {prefix}{key}{hint}")


def _apply_override(tables: dict[str, Any], override: str) -> None:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not equals:
        raise ValueError(f"an override must be key=value, got {override!r}")
    try:
        toml = text.lower() if text in ("True", "False") else text
        value = tomllib.loads(f"value = {toml}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    *parents, name = key.split(".")
    if not parents:
        _check_keys({name: value}, [key for keys in _KEYS.values() for key in keys], "")
        parents = [next(table for table, keys in _KEYS.items() if name in keys)]
    _check_keys({parents[0]: value}, _KEYS, "")
    for parent in parents:
        tables = tables.setdefault(parent, {})
        if not isinstance(tables, dict):
            raise ValueError(f"override {key}: {parent} is not a table")
    tables[name] = value
