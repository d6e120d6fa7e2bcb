"""Give each utterance its probability of containing a filled pause."""

import logging
from argparse import ArgumentParser, Namespace

from fpdetect.cli import options

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="manifests, recordings or directories")
    add("--model", metavar="M", help=f"a head or a frame model: {options.MODEL_HELP}")
    add(
        "--format",
        choices=("table", "jsonl", "csv", "tsv"),
        help="(default: by --out's suffix, else a table)",
    )
    options.add_aggregate(parser)
    options.add_manifest_out(parser)
    options.add_runtime_options(parser)


def run(args: Namespace) -> int:
    from fpdetect.classification import outputs
    from fpdetect.classification.classifier import load_classifier
    from fpdetect.corpus.inputs import collect_inputs

    inputs = collect_inputs(args.paths)
    clips = list(inputs)
    input_paths = [*args.paths, *(clip.audio for clip in clips)]
    outputs.check_classification_output(args.out, args.format, args.overwrite, input_paths)
    classifier = load_classifier(
        args.model, aggregate=args.aggregate, **options.get_detector_options(args)
    )
    results = list(classifier.run(clips))
    errors = [*inputs.errors, *(result.error for result in results if result.error)]
    for error in errors:
        log.error("%s", error)
    classified = [result.clip for result in results if not result.error]
    if classified:
        target = classifier.settings.target
        outputs.write_classifications(
            classified, target, args.out, args.format, args.overwrite, input_paths
        )
    return int(bool(errors))
