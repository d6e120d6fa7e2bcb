"""Split a manifest into train, dev and test, with no speaker in two of them."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fpdetect.cli import options

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("manifest", type=Path, help="the clips to divide")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="for train.jsonl, dev.jsonl and test.jsonl (default: the manifest's directory)",
    )
    parser.add_argument(
        "--shares",
        type=float,
        nargs=3,
        default=(80, 10, 10),
        metavar=("TRAIN", "DEV", "TEST"),
        help="relative durations (default: 80 10 10)",
    )
    parser.add_argument(
        "--by",
        choices=("speaker", "recording"),
        default="speaker",
        help="what no two sets share (default: speaker)",
    )
    parser.add_argument(
        "--shared-speaker",
        dest="shared_speakers",
        action="append",
        default=[],
        metavar="NAME",
        help="may be in several sets, such as an interviewer; may repeat",
    )
    options.add_seed(parser)
    options.add_overwrite(parser)
    group = parser.add_argument_group("following a table")
    group.add_argument("--table", metavar="FILE", help="gives the set of each recording or speaker")
    group.add_argument(
        "--metadata-key",
        dest="metadata_keys",
        action="append",
        default=[],
        metavar="COLUMN",
        help="the column that names recordings or speakers; may repeat",
    )
    group.add_argument("--encoding", metavar="NAME", help="of a table that is not Unicode")


def run(args: Namespace) -> None:
    """Write the three manifests, and print their paths."""
    from fpdetect.corpus.annotations.summary import describe_totals
    from fpdetect.corpus.clip_sets import read_clip_set
    from fpdetect.corpus.split_tables import split_by_table
    from fpdetect.corpus.splits import split, write_split

    clip_set = read_clip_set(args.manifest)
    if args.table:
        result = split_by_table(clip_set.clips, args.table, args.metadata_keys, args.encoding)
    else:
        result = split(clip_set.clips, args.shares, args.seed, args.by, args.shared_speakers)
    directory = args.out or args.manifest.parent
    paths = write_split(result, directory, args.overwrite, [*clip_set.inputs, args.table])
    for name, clips in result.sets.items():
        print(paths[name])
        log.info("%s: %s", name, describe_totals(clips, "clip"))
