"""SHA-256 digests, for cache keys and fingerprints."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def hash_bytes(chunks: Iterable[bytes | memoryview]) -> str:
    """Return the hexadecimal SHA-256 digest of the concatenated `chunks`."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def hash_values(*values: object) -> str:
    """Return a 24-digit digest of the `repr` of `values`, which is short enough for a file name."""
    return hash_bytes([repr(values).encode()])[:24]


def hash_file(path: Path) -> str:
    """Return the hexadecimal SHA-256 digest of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
