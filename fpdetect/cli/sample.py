"""Draw clips to annotate: 6 to 20 s long, balanced, and half of them with a detection."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fpdetect.cli import options

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="manifests, recordings or directories"
    )
    parser.add_argument(
        "-n",
        "--n",
        "--count",
        dest="count",
        type=int,
        default=400,
        metavar="N",
        help="the number of clips (default: 400)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="a new directory for the annotator; the key goes to DIR.key.jsonl",
    )
    parser.add_argument(
        "--model",
        metavar="M",
        help=f"{options.MODEL_HELP} (default: the manifests' spans, or else the default model)",
    )
    parser.add_argument(
        "--balance", metavar="FIELD", help="a field, or none (default: gender, if it is known)"
    )
    parser.add_argument(
        "--prefill", action="store_true", help="write the detections into the files, to correct"
    )
    options.add_seed(parser)
    options.add_runtime_options(parser)
    options.add_decoding_options(parser)


def run(args: Namespace) -> None:
    """Write the sample, and print its directory."""
    from fpdetect.corpus.annotations.sample_keys import get_key_path
    from fpdetect.corpus.inputs import collect_inputs
    from fpdetect.inference.detector import load
    from fpdetect.sampling import sample

    inputs = collect_inputs(args.paths)
    if inputs.errors:
        raise inputs.errors[0]
    has_decoding_options = any(getattr(args, name) is not None for name in options.DECODING)
    detector = None
    if args.model or has_decoding_options or any(clip.spans is None for clip in inputs):
        detector = load(args.model, **options.get_detector_options(args))
    records = sample(
        inputs,
        args.count,
        args.out,
        detector=detector,
        balance=args.balance,
        seed=args.seed,
        prefill=args.prefill,
    )
    print(args.out)
    log.info(
        "%d clips, %d of them with %s",
        len(records),
        sum(bool(record.spans) for record in records),
        "a detection" if detector else "a span in the manifest",
    )
    log.info("Send the annotator %s, and keep %s.", args.out, get_key_path(args.out))
    log.info("In each finished file, the annotator changes todo to done on the status tier.")
