"""What ELAN, Praat, EXMARaLDA and Audacity files have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from fpdetect import formats
from fpdetect.core.types import Interval
from fpdetect.errors import FpdetectError
from fpdetect.formats.text import open_input

TierRole = Literal["predictions", "events", "words", "turns", "utterances"]


class Annotation(NamedTuple):
    """A text with its times in seconds, on the clock of the annotation file."""

    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Tier:
    """A named sequence of annotations.

    Attributes:
        name: The name that the annotation tool shows.
        annotations: From a reader: the non-blank annotations in file order, with stripped text.
        speaker: The participant, if the file names one.
        aliases: Other names that select the tier.
        untimed: The number of annotations that were omitted because they have no times at all.
        role: What the tier holds, if fpdetect wrote it: a model's "predictions", or the "events",
            "words", "turns" or "utterances" of a manifest. None if a person or another tool did.
        group: The name that this tier shares with others that fpdetect wrote for the same events:
            one for each speaker or channel, and one for events that overlap.
        ignore: The intervals that fpdetect marked as not analyzed or not annotated.
        unaligned: For the index of each annotation that has no times of its own, the aligned
            interval that encloses it.
        domain: The time domain of a TextGrid's tier.
    """

    name: str
    annotations: Sequence[Annotation]
    speaker: str | None = None
    aliases: tuple[str, ...] = ()
    untimed: int = 0
    role: TierRole | None = None
    group: str | None = None
    ignore: Sequence[Interval] = ()
    unaligned: Mapping[int, Interval] = field(default_factory=dict)
    domain: Interval | None = None

    @property
    def is_prediction(self) -> bool:
        """Whether the tier holds a model's detections."""
        return self.role == "predictions"


@dataclass(frozen=True)
class Medium:
    """A recording that an annotation file links to.

    Attributes:
        links: URLs or paths of the recording, in order of preference.
        origin: The time in the recording at which the annotations' clock starts.
        is_video: Whether the file declares it to be a video.
    """

    links: tuple[str, ...]
    origin: float = 0.0
    is_video: bool = False


@dataclass(frozen=True)
class Document:
    """The content of an annotation file.

    Attributes:
        tiers: The tiers in file order.
        media: The linked recordings, sound files first.
        end: The end of a TextGrid's time domain.
        fields: Manifest fields that fpdetect stored in the file.
        start: The start of a TextGrid's time domain.
    """

    tiers: Sequence[Tier]
    media: Sequence[Medium] = ()
    end: float | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)
    start: float | None = None


class Recording(NamedTuple):
    """The recording that a new annotation file describes.

    Attributes:
        path: The audio file.
        duration: Its length in seconds.
        linked: Further recordings, each with the time in it at which `path` starts.
    """

    path: Path
    duration: float
    linked: Sequence[tuple[Path, float]] = ()


class Insertion(NamedTuple):
    """A new annotation for an existing tier.

    Attributes:
        annotation: Its times and text.
        neighbor_index: The index in `Tier.annotations` of the annotation that it is next to.
        after: Whether it follows that annotation, rather than precedes it.
    """

    annotation: Annotation
    neighbor_index: int
    after: bool


def read_document(path: Path, encoding: str | None = None) -> Document:
    """Read an annotation file in the format that its suffix implies.

    Args:
        path: The file.
        encoding: The encoding of a TextGrid or of Audacity labels that are not Unicode. XML
            declares its own.

    Raises:
        FpdetectError: The file is unreadable, too large or invalid.
    """
    format_name = formats.get_annotation_format(path)
    if format_name is None and path.suffix.lower() == ".xml":
        format_name = "exb"
    if format_name is None:
        cause = f"not an annotation file ({formats.ANNOTATION_SUFFIX_LIST})"
        raise FpdetectError(f"{path}: {cause if path.exists() else 'no such file or directory'}")
    with open_input(path) as file:
        document: Document = formats.load_reader(format_name)(file, path, encoding)
    return document


def find_tier_to_replace(
    path: Path, existing_names: Sequence[Sequence[str | None]], name: str, replace: bool
) -> int | None:
    """Return the index of the existing tier that a new tier replaces, or None if it is added.

    Args:
        path: The file, for error messages.
        existing_names: The names of each existing tier.
        name: The name of the new tier.
        replace: Whether an existing tier may be replaced.

    Raises:
        FpdetectError: A tier has that name and `replace` is false, or several tiers have it.
    """
    indices = [index for index, names in enumerate(existing_names) if name in names]
    if indices and not replace:
        raise FpdetectError(f"{path}: the tier {name!r} exists; `replace` replaces it")
    if len(indices) > 1:
        raise FpdetectError(f"{path}: {len(indices)} tiers are named {name!r}")
    return indices[0] if indices else None
