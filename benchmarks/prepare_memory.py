"""Peak memory and time of `prepare` on a large ELAN file.

The peer is pympi's reader on the same file, or with --baseline another checkout of fpdetect.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import common

PYMPI_SCRIPT = "import pympi, sys; pympi.Eaf(sys.argv[1]).get_annotation_data_for_tier('fillers')"


def write_eaf(path: Path, annotation_count: int) -> None:
    """Write one tier with an annotation each second, indented as ELAN does."""
    with path.open("w", encoding="utf-8") as file:
        file.write(
            '<?xml version="1.0" encoding="UTF-8"?>\n'
            '<ANNOTATION_DOCUMENT AUTHOR="" DATE="2024-01-01T00:00:00Z" FORMAT="3.0" VERSION="3.0"'
            ' xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
            ' xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">\n'
            '    <HEADER MEDIA_FILE="" TIME_UNITS="milliseconds"/>\n    <TIME_ORDER>\n'
        )
        for index in range(2 * annotation_count):
            file.write(
                f'        <TIME_SLOT TIME_SLOT_ID="ts{index}" TIME_VALUE="{500 * index}"/>\n'
            )
        file.write('    </TIME_ORDER>\n    <TIER LINGUISTIC_TYPE_REF="plain" TIER_ID="fillers">\n')
        for index in range(annotation_count):
            file.write(
                f'        <ANNOTATION>\n            <ALIGNABLE_ANNOTATION ANNOTATION_ID="a{index}"'
                f' TIME_SLOT_REF1="ts{2 * index}" TIME_SLOT_REF2="ts{2 * index + 1}">\n'
                "                <ANNOTATION_VALUE>uh</ANNOTATION_VALUE>\n"
                "            </ALIGNABLE_ANNOTATION>\n        </ANNOTATION>\n"
            )
        file.write(
            '    </TIER>\n    <LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="plain" TIME_ALIGNABLE="true"/>\n'
            "</ANNOTATION_DOCUMENT>\n"
        )


def main() -> None:
    """Print a table with a row for fpdetect and one for the peer."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100_000, help="annotations (100,000)")
    parser.add_argument("--baseline", type=Path, help="a checkout of fpdetect to compare with")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "large.eaf")
        write_eaf(path, args.count)
        current = common.measure_command(
            "prepare", path, "--out", path.with_name("current.jsonl"), checkout=common.ROOT
        )
        if args.baseline:
            peer = common.measure_command(
                "prepare", path, "--out", path.with_name("peer.jsonl"), checkout=args.baseline
            )
        else:
            peer = common.measure_process(sys.executable, "-c", PYMPI_SCRIPT, path)
    rows = [[f"{args.count:,} annotations", "seconds", "peak MB", "memory / peer"]]
    for name, result in [("fpdetect", current), ("baseline" if args.baseline else "pympi", peer)]:
        ratio = result.peak_megabytes / peer.peak_megabytes
        rows.append(
            [name, f"{result.seconds:.1f}", f"{result.peak_megabytes:,.0f}", f"{ratio:.2f}"]
        )
    common.print_table(rows)


if __name__ == "__main__":
    main()
