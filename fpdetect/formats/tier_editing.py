"""Verified edits of an annotation file.

Each function parses its result and compares it with the original, so that a defect in a writer
cannot damage a person's file. The caller writes the bytes, under `lock_file` if in place.
"""

import io
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from fpdetect import formats
from fpdetect.errors import FpdetectError
from fpdetect.formats.document import Annotation, Document, Insertion, Tier, read_document


def add_tiers(
    path: Path, tiers: Sequence[Tier], replace: bool, encoding: str | None = None
) -> bytes:
    """Return the ELAN, Praat or EXMARaLDA file at `path` with more tiers.

    Args:
        path: The file.
        tiers: The new tiers, within the file's time domain and on its clock.
        replace: Whether a tier of the same name may be replaced.
        encoding: The encoding of a TextGrid that is not Unicode.

    Raises:
        FpdetectError: The file is invalid, a tier exists and may not be replaced, or the result
            fails verification.
    """
    original = read_document(path, encoding)
    format_name = _get_format(path, formats.TIERED_FORMATS)
    data: bytes = formats.get_format_module(format_name).add_tiers(path, tiers, replace, encoding)
    result = _parse_result(data, path, format_name, encoding)
    expected_texts = {tier.name: _get_words(tier.annotations) for tier in tiers}
    new_indices = [index for index, tier in enumerate(result.tiers) if tier.name in expected_texts]
    _verify_other_tiers(path, original, result, new_indices)
    actual_texts = {
        result.tiers[index].name: _get_words(result.tiers[index].annotations)
        for index in new_indices
    }
    if actual_texts != expected_texts:
        raise _create_error(path, "the new tier would not read back as it was written")
    return data


def edit_tier(
    path: Path,
    tier_index: int,
    changes: Mapping[int, Annotation],
    insertions: Sequence[Insertion],
    encoding: str | None = None,
) -> bytes:
    """Return the ELAN or Praat file at `path` with one tier edited, and nothing else changed.

    Where the constraints of a tier leave no room for an insertion, or the insertion has no length,
    its text joins the neighbor's text instead.

    Args:
        path: The file.
        tier_index: The index of the tier in `Document.tiers`.
        changes: The new text and times, by index in `Tier.annotations`. Times may only shrink.
        insertions: New annotations. They may not overlap the changed or the other annotations.
        encoding: The encoding of a TextGrid that is not Unicode.

    Raises:
        FpdetectError: The file or the tier cannot be edited, or the result fails verification.
    """
    original = read_document(path, encoding)
    format_name = _get_format(path, ("eaf", "textgrid"))
    module = formats.get_format_module(format_name)
    data: bytes = module.edit_tier(path, tier_index, changes, insertions, encoding)
    result = _parse_result(data, path, format_name, encoding)
    # ELAN's reference tiers take their times from the edited tier, so only their texts are fixed.
    _verify_other_tiers(path, original, result, [tier_index], compare_times=format_name != "eaf")
    annotations = original.tiers[tier_index].annotations
    expected = [changes.get(index, annotation) for index, annotation in enumerate(annotations)]
    expected += [insertion.annotation for insertion in insertions]
    if _get_words(result.tiers[tier_index].annotations) != _get_words(expected):
        raise _create_error(path, "the edited tier would not read back as it was written")
    return data


def _get_format(path: Path, allowed: Sequence[str]) -> str:
    format_name = formats.get_annotation_format(path)
    if format_name is None or format_name not in allowed:
        raise FpdetectError(f"{path}: only the formats {', '.join(allowed)} can be edited")
    return format_name


def _parse_result(data: bytes, path: Path, format_name: str, encoding: str | None) -> Document:
    try:
        document: Document = formats.load_reader(format_name)(io.BytesIO(data), path, encoding)
    except FpdetectError as error:
        raise _create_error(path, f"the result would be invalid ({error})") from error
    return document


def _verify_other_tiers(
    path: Path,
    original: Document,
    result: Document,
    edited_indices: Collection[int],
    compare_times: bool = True,
) -> None:
    def describe_file(document: Document) -> tuple[object, ...]:
        return document.media, document.start, document.end, document.fields

    def describe_tier(tier: Tier) -> object:
        return tier if compare_times else (tier.name, [item.text for item in tier.annotations])

    if describe_file(result) != describe_file(original) or len(result.tiers) < len(original.tiers):
        raise _create_error(path, "the result would lose a tier, a link or the time domain")
    for index, tier in enumerate(original.tiers):
        if index not in edited_indices and describe_tier(tier) != describe_tier(
            result.tiers[index]
        ):
            raise _create_error(path, f"the tier {tier.name!r} would change")


def _get_words(annotations: Sequence[Annotation]) -> list[str]:
    return sorted(word for annotation in annotations for word in annotation.text.split())


def _create_error(path: Path, cause: str) -> FpdetectError:
    return FpdetectError(f"{path}: the file was left unchanged, because {cause}")
