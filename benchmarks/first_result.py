"""The time that `classify` and `transcribe` take on one short recording, beside another checkout.

Each command is a whole process. It runs once untimed, so that its model is downloaded and cached.
"""

from pathlib import Path

import common

EXAMPLE = common.ROOT / "examples" / "library.flac"
CNN = common.ROOT / "tests" / "compatibility" / "fixtures" / "models" / "cnn"
CASES = {
    "classify, CNN": ("classify", EXAMPLE, "--model", CNN),
    "transcribe, CTC": ("transcribe", EXAMPLE, "--model", "facebook/wav2vec2-base-960h"),
    "transcribe, Whisper": ("transcribe", EXAMPLE, "--model", "openai/whisper-base"),
}


def main() -> None:
    parser = common.create_parser(__doc__)
    parser.add_argument("--baseline", type=Path, required=True, help="the checkout to compare with")
    args = common.parse_arguments(parser)
    rows = [["command", "seconds", "baseline seconds", "ratio"]]
    for name, arguments in CASES.items():
        common.measure_command(*arguments, checkout=common.ROOT)
        seconds = common.measure_command(*arguments, checkout=common.ROOT).seconds
        baseline = common.measure_command(*arguments, checkout=args.baseline).seconds
        rows.append([name, f"{seconds:.2f}", f"{baseline:.2f}", f"{seconds / baseline:.2f}"])
    common.print_table(rows)


if __name__ == "__main__":
    main()
