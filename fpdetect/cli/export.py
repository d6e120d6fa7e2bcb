"""Export a model to ONNX, or to a directory that transformers loads without fpdetect."""

from argparse import ArgumentParser, Namespace

from fpdetect.cli.options import MODEL_HELP


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("model", help=MODEL_HELP)
    parser.add_argument(
        "--out", metavar="DIR", help="the output directory (default: add model.onnx to the model's)"
    )
    parser.add_argument(
        "--format",
        choices=("onnx", "transformers"),
        default="onnx",
        help="onnx runs without torch (default); transformers is for its Auto classes and pipeline",
    )
    parser.add_argument(
        "--waveform", action="store_true", help="onnx: take 16 kHz samples instead of features"
    )
    parser.add_argument("--int8", action="store_true", help="onnx: store the weights in 8 bits")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier model")


def run(args: Namespace) -> None:
    """Export the model, and print the output directory."""
    from fpdetect.models.export import export

    directory = export(
        args.model,
        args.out,
        format=args.format,
        waveform=args.waveform,
        int8=args.int8,
        overwrite=args.overwrite,
    )
    print(directory)
