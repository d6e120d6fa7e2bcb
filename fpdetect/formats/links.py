"""Links from an annotation file to its recording."""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

from fpdetect.utils.files import canonicalize_path

_REMOTE_LINK = re.compile(r"(?!file:)\w\w+://|(file:)?//(?!/|localhost/)|file:////", re.IGNORECASE)
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def get_relative_link(recording: Path, directory: Path) -> str:
    """Return the path of `recording` from `directory`, with forward slashes."""
    target = canonicalize_path(recording)
    try:
        return Path(os.path.relpath(target, directory.resolve())).as_posix()
    except ValueError:  # They are on different Windows drives.
        return target.as_posix()


def format_elan_url(path: str) -> str:
    """Return the URL of a POSIX-style path as ELAN writes it, which is without percent-encoding.

    Only characters that XML cannot hold, such as the bytes of a Latin-1 name, are encoded.
    """
    url = _NOT_XML.sub(lambda match: quote(os.fsencode(match[0])), path)
    if re.match(r"/|[A-Za-z]:/", url):
        return f"file:///{url.removeprefix('/')}"
    return url if url.startswith("../") else f"./{url}"


def format_uri(path: str) -> str:
    """Return a POSIX-style path as a URI reference, which is how EXMARaLDA resolves its link."""
    if re.match(r"[A-Za-z]:/", path):
        return f"file:///{path[:2]}{quote(os.fsencode(path[2:]))}"
    return quote(os.fsencode(path))


def get_link_paths(link: str) -> list[str]:
    """Return the paths that a link may mean: as it is spelled, and then percent-decoded.

    Of a link to another machine, only the file name is returned.
    """
    text = link.strip().replace("\\", "/")
    if _REMOTE_LINK.match(text):
        text = text.rpartition("/")[2]
    text = re.sub(r"^file:(//localhost|//)?", "", text, flags=re.IGNORECASE)
    text = re.sub(r"^/+(?=\.\.?/|[A-Za-z]:/)", "", text)
    spellings = dict.fromkeys([text, unquote(text, errors="surrogateescape")])
    return [path for path in spellings if Path(path).name and "\0" not in path]


def is_relative_link(link: str) -> bool:
    """Return whether a link is relative, and so is valid on any machine."""
    return not re.match(r"/|\\|[A-Za-z]:[/\\]|\w\w+:(?!/?\.\.?/)", link.strip())
