"""Removal of local paths from the metadata that is published with a model."""

import re
from pathlib import PureWindowsPath
from typing import Any

_WEB_ADDRESS = re.compile(r"https?://\S+", re.IGNORECASE)
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+(@\S+)?")
_PATH_PREFIX = re.compile(r"~|\$\w|%\w+%|file:|[a-z]:\S|\.\.?$", re.IGNORECASE)


def is_hub_id(value: str) -> bool:
    """Return whether `value` has the form `owner/name` or `owner/name@revision`."""
    return _HUB_ID.fullmatch(value) is not None


def is_local_path(value: str) -> bool:
    """Return whether `value` reads as a file system path, on any operating system.

    Args:
        value: A manifest's `source` field, or a model name from a recipe.

    Returns:
        True for text that has a path separator or starts with a home directory, a drive, an
        environment variable or `file:`. A web address or a Hub id is not a path.
    """
    text = value.strip()
    if _WEB_ADDRESS.fullmatch(text) or is_hub_id(text):
        return False
    return "/" in text or "\\" in text or _PATH_PREFIX.match(text) is not None


def remove_local_paths(run_record: dict[str, Any]) -> None:
    """Remove local paths in place from the contents of a `training.json`."""
    for dataset in [*run_record.get("train", ()), *run_record.get("dev", ())]:
        if "sources" in dataset:
            dataset["sources"] = [name for name in dataset["sources"] if not is_local_path(name)]
    model_table = run_record.get("recipe", {}).get("model", {})
    for key in ("base", "teacher", "embeddings"):
        if is_local_path(model_table.get(key) or ""):
            model_table[key] = PureWindowsPath(model_table[key]).name
