"""The result of a cross-validation: each trained model's score on each test set."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from fpdetect.core.types import Row
from fpdetect.utils.files import write_output_bytes
from fpdetect.utils.tables import format_table, format_with_interval

MATRIX_STEM = "matrix"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MatrixRow:
    """One trained model.

    Attributes:
        name: Its training data, such as "hr" or "all but hr".
        train_values: The values of the field on which it was trained.
        model: Its directory, relative to the cross-validation's.
        improved: False if training lowered dev F1, so that it has the base model's weights.
        scores: For each value's test set, the counts, the ratios and their `intervals`.
    """

    name: str
    train_values: tuple[str, ...]
    model: str
    improved: bool
    scores: dict[str, Row]


@dataclass(frozen=True)
class ScoreMatrix:
    """The result of `crossval`. Scores are one-to-one.

    Attributes:
        directory: Where the models and the outputs are.
        by: The field whose values divide the data.
        values: Those values, which are the columns.
        rows: A row for each model.
    """

    directory: Path
    by: str
    values: Sequence[str]
    rows: Sequence[MatrixRow]

    def table(self, style: str = "table") -> str:
        """Format each F1 with its 95% interval. `style` is "table", "markdown" or "latex"."""
        cells = [["train / test", *self.values]]
        for row in self.rows:
            scores = [row.scores[value] for value in self.values]
            f1_cells = [
                format_with_interval(item["f1"], item["intervals"]["f1"]) for item in scores
            ]
            cells.append([row.name, *f1_cells])
        return format_table(cells, style)

    def as_dict(self) -> Row:
        """Return the content of `matrix.json`."""
        rows = [vars(row) for row in self.rows]
        return {"by": self.by, "rule": "one-to-one", "values": list(self.values), "rows": rows}


def write_missing_outputs(matrix: ScoreMatrix) -> None:
    """Write the matrix as JSON, Markdown, LaTeX and heat maps, keeping any file that exists."""
    texts = {
        ".md": matrix.table("markdown"),
        ".tex": matrix.table("latex"),
        ".json": json.dumps(matrix.as_dict(), indent=2, ensure_ascii=False) + "\n",
    }
    for suffix, text in texts.items():
        path = matrix.directory / f"{MATRIX_STEM}{suffix}"
        if not path.exists():
            write_output_bytes(path, text.encode(errors="backslashreplace"), overwrite=False)
    if find_spec("matplotlib") is None:
        log.warning("No heat map: it needs the 'phonetics' extra. Install it, and run this again")
        return
    from fpdetect.plotting.matrix import draw_matrix

    plot_paths = [matrix.directory / f"{MATRIX_STEM}{suffix}" for suffix in (".png", ".svg")]
    missing_paths = [path for path in plot_paths if not path.exists()]
    scores = {row.name: [row.scores[value] for value in matrix.values] for row in matrix.rows}
    draw_matrix(scores, matrix.values, matrix.by, *missing_paths)
