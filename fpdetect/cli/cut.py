"""Remove the filled pauses from an audio or video file."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from fpdetect.cli import options

if TYPE_CHECKING:
    from fpdetect.editing.api import CutSummary

_ACTION_TEXTS = {
    "removed": "removed",
    "muted": "muted",
    "overlap": "left (another speaker)",
    "no_room": "left (no room between words)",
}

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("path", type=Path, metavar="RECORDING", help="an audio or video file")
    add("--out", type=Path, metavar="FILE", help="the edited recording, in its suffix's format")
    add(
        "--events",
        type=Path,
        metavar="FILE",
        help="a manifest or annotation file with the fillers to remove (default: detect them)",
    )
    add("--mute", action="store_true", help="replace fillers with room tone, and keep every time")
    add(
        "--pause",
        type=float,
        metavar="SECONDS",
        help="the shortest pause that a cut leaves (default: 0.1)",
    )
    add("--time-map", type=Path, metavar="FILE", help="a .csv or .tsv of the kept intervals")
    add("--subtitles", type=Path, metavar="FILE", help="an .srt or .vtt file to retime")
    add("--subtitles-out", type=Path, metavar="FILE", help="(default: named like --out)")
    options.add_repeated(
        parser, "--cut-list", "FILE", "the edits as .otio, .xml, .edl, .fcpxml or .rpp"
    )
    options.add_repeated(
        parser, "--markers", "FILE", "the uncut recording with a marker on each filler, likewise"
    )
    add("--model", metavar="M", help=f"the detector: {options.MODEL_HELP}")
    options.add_overwrite(parser)
    options.add_decoding_options(parser, "precision, if the model has it")
    options.add_runtime_options(parser)
    options.add_selection(parser)


def run(args: Namespace) -> int:
    from fpdetect.editing.api import cut
    from fpdetect.editing.planning import DEFAULT_PAUSE_SECONDS

    summary = cut(
        args.path,
        args.out,
        events=args.events,
        selection=options.get_selection(args),
        mute=args.mute,
        pause=DEFAULT_PAUSE_SECONDS if args.pause is None else args.pause,
        time_map=args.time_map,
        subtitles=args.subtitles,
        subtitles_out=args.subtitles_out,
        cut_list=args.cut_list,
        markers=args.markers,
        model=args.model,
        overwrite=args.overwrite,
        **options.get_detector_options(args),
    )
    _print_summary(summary)
    return 0


def _print_summary(summary: "CutSummary") -> None:
    from fpdetect.utils.tables import format_table

    time_map = summary.time_map
    rows = [["start", "end", "type", "action", "output time"]]
    for filler in summary.fillers:
        span = filler.span
        times = [f"{time:.2f}" for time in (span.start, span.end, time_map.map_time(span.start))]
        rows.append([*times[:2], span.type or "", _ACTION_TEXTS[filler.action], times[2]])
    if summary.fillers:
        print(format_table(rows), flush=True)
    counts = [
        f"{summary.count_fillers(action)} {text}"
        for action, text in _ACTION_TEXTS.items()
        if summary.count_fillers(action)
    ]
    log.info(
        "filled pauses: %s; %.2f s became %.2f s",
        ", ".join(counts) or "none",
        time_map.source_duration,
        time_map.source_duration - time_map.removed_seconds,
    )
    if summary.outputs:
        log.info("wrote %s", ", ".join(map(str, summary.outputs)))
    else:
        log.info("nothing was written; `out` names the edited recording")
