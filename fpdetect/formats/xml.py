"""XML for the ELAN and EXMARaLDA modules. Nothing is fetched, and no entity is expanded."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from lxml import etree

from fpdetect.core.types import Interval
from fpdetect.errors import FpdetectError

Element = etree._Element

_PARSER_OPTIONS: dict[str, Any] = {
    "resolve_entities": False,
    "no_network": True,
    "strip_cdata": False,
}
_CHUNK_BYTES = 1 << 18


def parse_tree(data: bytes, path: Path, root_tag: str, description: str) -> Element:
    """Parse a whole document.

    Args:
        data: The content of the file.
        path: The file, for error messages.
        root_tag: The expected root element.
        description: What such a document is called, for error messages.

    Raises:
        FpdetectError: The XML is malformed, has another root, or refers to an entity.
    """
    if not data.strip():
        raise FpdetectError(f"{path}: the file is empty")
    with _report_syntax_errors(path):
        root = etree.fromstring(data.lstrip(), etree.XMLParser(**_PARSER_OPTIONS))
    _check_root(root, path, root_tag, description)
    return root


def iterate_elements(
    file: BinaryIO, path: Path, root_tag: str, description: str, tags: Sequence[str]
) -> Iterator[Element]:
    """Yield each element with one of `tags` when it ends, in memory that does not grow.

    An element keeps its descendants only until the next one with the same parent is yielded.
    The other arguments and the errors are those of `parse_tree`.
    """
    parser: Any = etree.XMLPullParser(tag=tags, **_PARSER_OPTIONS)
    chunk = file.read(_CHUNK_BYTES).lstrip()
    if not chunk:
        raise FpdetectError(f"{path}: the file is empty")
    with _report_syntax_errors(path):
        while chunk:
            parser.feed(chunk)
            elements = [element for _, element in parser.read_events()]
            if elements:
                _check_root(elements[0].getroottree().getroot(), path, root_tag, description)
                yield from elements
                last_element = elements[-1]
                elements.clear()
                _remove_preceding(last_element)
            chunk = file.read(_CHUNK_BYTES)
        _check_root(parser.close(), path, root_tag, description)
    yield from (element for _, element in parser.read_events())


def serialize_tree(root: Element) -> bytes:
    """Return the document of `root` as UTF-8."""
    body = etree.tostring(root.getroottree(), encoding="utf-8")
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + body + b"\n"


@contextmanager
def report_invalid_text(path: Path) -> Iterator[None]:
    """Convert lxml's refusal of a control character in the block to an `FpdetectError`."""
    try:
        yield
    except ValueError as error:
        raise FpdetectError(f"{path}: a text or a name has a character that XML forbids") from error


def create_error(path: Path, element: Element, cause: str) -> FpdetectError:
    """Return an error that names the line of `element`."""
    return FpdetectError(f"{path}, line {element.sourceline}: {cause}")


def get_number(path: Path, element: Element, attribute: str) -> float | None:
    """Return the value of a numeric attribute, or None if it is absent.

    Raises:
        FpdetectError: The value is not a finite number.
    """
    text = element.get(attribute)
    if not text:
        return None
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise create_error(path, element, f"{attribute} is {text!r}, which is not a number")
    return value


def get_text(element: Element | None) -> str:
    """Return the stripped text of `element` and its descendants, or "" for None."""
    if element is None:
        return ""
    return ("".join(map(str, element.itertext())) if len(element) else element.text or "").strip()


def insert_after(anchor: Element, element: Element) -> None:
    """Add `element` as the next sibling of `anchor`, with the same indentation."""
    element.tail = anchor.tail
    anchor.tail = _get_indentation(anchor)
    anchor.addnext(element)


def insert_before(anchor: Element, element: Element) -> None:
    """Add `element` as the previous sibling of `anchor`, with the same indentation."""
    element.tail = _get_indentation(anchor)
    anchor.addprevious(element)


def generate_ids(prefix: str, taken: Collection[str | None], start: int = 1) -> Iterator[str]:
    """Yield `prefix` with increasing numbers, skipping the identifiers in `taken`."""
    candidates = (f"{prefix}{number}" for number in itertools.count(start))
    return (candidate for candidate in candidates if candidate not in taken)


def interpolate_times(times: Sequence[float | None]) -> dict[int, tuple[float, Interval]]:
    """Space the points that have no time evenly between their neighbors that have one.

    Returns:
        For the index of each such point, its time and the times of those two neighbors.
    """
    anchors = [(index, time) for index, time in enumerate(times) if time is not None]
    interpolated = {}
    for (start_index, start), (end_index, end) in itertools.pairwise(anchors):
        for index in range(start_index + 1, end_index):
            fraction = (index - start_index) / (end_index - start_index)
            interpolated[index] = round(start + (end - start) * fraction, 6), (start, end)
    return interpolated


@contextmanager
def _report_syntax_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except etree.XMLSyntaxError as error:
        cause = str(error.msg).partition("\n")[0].partition(", line ")[0]
        raise FpdetectError(f"{path}, line {error.lineno}: damaged XML ({cause})") from error


def _check_root(root: Element, path: Path, root_tag: str, description: str) -> None:
    if root.tag != root_tag:
        raise FpdetectError(f"{path}: not {description} (its root element is {root.tag})")
    for entity in root.iter(etree.Entity):
        raise create_error(path, entity, f"the entity {entity.text} is not expanded; replace it")


def _remove_preceding(element: Element) -> None:
    """Free every element that ends before `element` starts."""
    for node in [element, *element.iterancestors()]:
        parent = node.getparent()
        if parent is not None:
            del parent[: parent.index(node)]


def _get_indentation(element: Element) -> str:
    previous = element.getprevious()
    parent = element.getparent()
    text = previous.tail if previous is not None else parent is not None and parent.text
    return text if text and text.isspace() else "\n"
