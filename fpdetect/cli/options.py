"""Options and output helpers that several commands share."""

import logging
from argparse import (
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    Namespace,
    _ActionsContainer,
)
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fpdetect.core.types import Clip
    from fpdetect.corpus.annotations.selection import Selection

EVENT_RULES = ("one-to-one", "paper", "collar")
MODEL_HELP = "default, large, a model directory or a Hub id"
DECODING = ("preset", "threshold", "min_duration", "max_gap", "drop_edges", "screen")
"""The `dest` of each option that `add_decoding_options` adds."""

log = logging.getLogger(__name__)


def add_runtime_options(parser: ArgumentParser) -> None:
    """Add `--jobs` and `--device`."""
    parser.add_argument("--jobs", type=int, metavar="N", help="cores to use (default: all)")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps (default: auto)")


def add_decoding_options(parser: ArgumentParser, default_preset: str = "balanced") -> None:
    """Add the options that override a model's decoding settings. `default_preset` is for help."""
    group = parser.add_argument_group("decoding (each defaults to the model's setting)")
    group.add_argument(
        "--preset",
        choices=("precision", "balanced", "recall"),
        help=f"fewest false alarms, best F1, or fewest misses (default: {default_preset})",
    )
    group.add_argument(
        "--threshold", type=float, metavar="P", help="a frame counts above this probability"
    )
    group.add_argument(
        "--min-duration", type=float, metavar="SECONDS", help="drop shorter events; 0 keeps all"
    )
    group.add_argument(
        "--max-gap", type=float, metavar="SECONDS", help="merge events at most this far apart"
    )
    group.add_argument(
        "--screen",
        type=float,
        metavar="P",
        help="run only where a cheaper model's probability exceeds this; 0 runs on every frame",
    )
    group.add_argument(
        "--drop-edges",
        action=BooleanOptionalAction,
        help="drop events that touch the first or last frame: for clips cut by an aligner",
    )


def get_detector_options(args: Namespace) -> dict[str, Any]:
    """Return the keywords of `DetectorOptions` for which the command has an option."""
    return {name: getattr(args, name) for name in ("device", "jobs", *DECODING) if name in args}


def add_overwrite(parser: ArgumentParser) -> None:
    """Add `--overwrite`."""
    parser.add_argument("--overwrite", action="store_true", help="replace existing output files")


def add_seed(parser: ArgumentParser) -> None:
    """Add `--seed`."""
    parser.add_argument(
        "--seed", type=parse_non_negative_int, default=0, help="the random seed (default: 0)"
    )


def parse_non_negative_int(text: str) -> int:
    """Convert an argument to an integer of at least 0, or raise `ArgumentTypeError`."""
    if not text.isdecimal():
        raise ArgumentTypeError(f"expected a non-negative integer, got {text!r}")
    return int(text)


def add_repeated(
    parser: _ActionsContainer, flag: str, metavar: str, help_text: str, dest: str | None = None
) -> None:
    """Add an option that may be repeated, and whose values are collected in a list."""
    parser.add_argument(
        flag,
        action="append",
        default=[],
        dest=dest,
        metavar=metavar,
        help=f"{help_text}; may repeat",
    )


def add_selection(parser: ArgumentParser) -> None:
    """Add an option for each field of `Selection`, with the field's name as its `dest`."""
    group = parser.add_argument_group("reading annotation files")
    repeated_options = [
        ("--tier", "tiers", "T", "the tier of the events, by name or pattern"),
        ("--label", "labels", "L", "the text of a filled pause, or TEXT=LABEL for another label"),
        ("--annotated-tier", "annotated_tiers", "T", "marks the fully annotated intervals"),
        ("--words-tier", "words_tiers", "T", "holds the words"),
        ("--utterance-tier", "utterance_tiers", "T", "holds one speaker's utterances"),
        ("--speaker-tier", "speaker_tiers", "T", "its annotations name the speaker"),
        ("--metadata", "metadata", "TABLE", "a CSV or TSV table of speakers or recordings"),
        ("--metadata-key", "metadata_keys", "COLUMN", "the column that names them"),
    ]
    for flag, dest, metavar, help_text in repeated_options:
        add_repeated(group, flag, metavar, help_text, dest)
    coverage = group.add_mutually_exclusive_group()
    coverage.add_argument("--whole", action="store_true", help="long empty ends are annotated")
    coverage.add_argument(
        "--partial", action="store_true", help="long empty ends are not annotated"
    )
    group.add_argument(
        "--types", action="store_true", help="keep each annotation's text as the span's type"
    )
    group.add_argument(
        "--sample-key", metavar="FILE", help="the key that `fpdetect sample` wrote, if it was moved"
    )
    add_encoding(group)
    add_audio_dir(group)


def add_encoding(parser: _ActionsContainer) -> None:
    """Add `--encoding`."""
    parser.add_argument(
        "--encoding",
        metavar="NAME",
        help="the encoding of tables and label files that are not Unicode, such as cp1250",
    )


def add_audio_dir(parser: _ActionsContainer) -> None:
    """Add `--audio-dir`."""
    parser.add_argument(
        "--audio-dir", metavar="DIR", help="another directory to search for linked recordings"
    )


def get_selection(args: Namespace, other_tiers: list[str] | None = None) -> "Selection":
    """Build a `Selection` from the options of `add_selection`.

    Args:
        args: The parsed command line.
        other_tiers: The tiers of the other side of a comparison. If there are any, they replace
            `--tier`, and every annotation on them is selected.

    Returns:
        The selection.
    """
    from dataclasses import fields

    from fpdetect.corpus.annotations.selection import Selection

    values = {field.name: getattr(args, field.name) for field in fields(Selection)}
    if other_tiers:
        values |= {"tiers": other_tiers, "labels": (), "annotated_tiers": ()}
    return Selection(**values)


def add_style(parser: ArgumentParser, *extra_styles: str) -> None:
    """Add `--format` for a printed table, with a shorthand flag for each style."""
    styles = ("table", "json", *extra_styles, "markdown", "latex")
    parser.add_argument("--format", choices=styles, default="table", help="(default: table)")
    for style in styles[1:]:
        parser.add_argument(
            f"--{style}", dest="format", action="store_const", const=style, help=f"--format {style}"
        )


def print_json(record: object) -> None:
    """Print `record` as indented JSON."""
    import json

    print(json.dumps(record, indent=2, ensure_ascii=False))


def add_manifest_out(parser: ArgumentParser) -> None:
    """Add `--out` for a manifest, and `--overwrite`."""
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="a manifest, or another format by its suffix (default: standard output)",
    )
    add_overwrite(parser)


def check_manifest_out(args: Namespace, inputs: Iterable[object] = ()) -> None:
    """Check `--out` before the work starts. `inputs` are the files that the command reads."""
    from fpdetect.formats.clip_lists import check_clip_list_output

    check_clip_list_output(args.out, overwrite=args.overwrite, inputs=inputs)


def write_manifest(clips: "Iterable[Clip]", args: Namespace, inputs: Iterable[object] = ()) -> None:
    """Write `clips` to `--out` or standard output. `inputs` are the files that were read."""
    from fpdetect.formats.clip_lists import write_clips

    write_clips(clips, args.out, overwrite=args.overwrite, inputs=inputs)


def add_aggregate(parser: ArgumentParser) -> None:
    """Add `--aggregate`."""
    parser.add_argument(
        "--aggregate",
        choices=("max", "vote"),
        default="max",
        help="how a head combines the 3 s segments of a longer clip (default: max)",
    )
