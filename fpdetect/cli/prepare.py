"""Turn ELAN, Praat, EXMARaLDA or Audacity files into a manifest."""

import logging
from argparse import ArgumentParser, Namespace

from fpdetect.cli import options

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("paths", nargs="+", metavar="PATH", help="annotation files or directories")
    options.add_manifest_out(parser)
    options.add_selection(parser)


def run(args: Namespace) -> int:
    """Write the manifest and log its summary. The exit code is 1 if any file failed."""
    from fpdetect.corpus.annotations.preparation import prepare
    from fpdetect.formats.clip_lists import check_clip_list_output, write_clips

    check_clip_list_output(args.out, overwrite=args.overwrite, inputs=[*args.paths, *args.metadata])
    prepared = prepare(args.paths, options.get_selection(args))
    for error in prepared.errors:
        log.error("%s", error)
    if prepared.clips:
        write_clips(prepared.clips, args.out, overwrite=args.overwrite, inputs=prepared.inputs)
        log.info("%s", "\n".join(prepared.summary(warnings=False)))
    return int(bool(prepared.errors) or not prepared.clips)
