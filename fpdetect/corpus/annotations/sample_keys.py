"""The key of a sample: the manifest with everything that its annotator must not see."""

from pathlib import Path

from fpdetect.core.types import Row
from fpdetect.formats import manifest

SAMPLE_ID = "sample_id"
"""The field that links an annotator's file to its record in the key."""
KEY_SUFFIX = ".key.jsonl"
_SEARCH_DEPTH = 4


def get_key_path(sample_directory: Path) -> Path:
    """Return the path of a sample's key, which is beside its directory and not in it."""
    if sample_directory.name in ("", ".."):
        sample_directory = sample_directory.resolve()
    return sample_directory.with_name(sample_directory.name + KEY_SUFFIX)


class SampleKeyIndex:
    """Looks up the fields of sampled clips, reading each key at most once.

    Args:
        key_path: A key to read in addition to those found near the annotation files.

    Attributes:
        paths: The keys that were read.

    Raises:
        FpdetectError: A key is not a valid manifest.
    """

    def __init__(self, key_path: Path | None = None) -> None:
        self.paths: list[Path] = []
        self._fields: dict[str, Row] = {}
        self._searched_directories: set[Path] = set()
        if key_path:
            self._read_key(key_path)

    def find_fields(self, sample_id: str, annotation_path: Path) -> Row | None:
        """Return a clip's fields from a key in a directory above `annotation_path`, if any has it.

        The key's spans are the model's detections, and are never returned.
        """
        for directory in annotation_path.resolve().parents[:_SEARCH_DEPTH]:
            if sample_id not in self._fields and directory not in self._searched_directories:
                self._searched_directories.add(directory)
                for key_path in sorted(directory.glob(f"[!.]*{KEY_SUFFIX}")):
                    self._read_key(key_path)
        return self._fields.get(sample_id)

    def _read_key(self, path: Path) -> None:
        self.paths.append(path)
        for clip in manifest.read_manifest(path):
            self._fields.setdefault(str(clip.fields.get(SAMPLE_ID)), dict(clip.fields))
