"""Table rendering for a terminal, Markdown or LaTeX."""

import re
from collections.abc import Sequence

from fpdetect.utils.process import escape_control_characters

_NUMBER = re.compile(r"[-+]?\d[\d.,]*( \[.*\])?|-?")
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
} | {character: "\\" + character for character in "&%$#_{}"}


def format_table(rows: Sequence[Sequence[object]], style: str = "table") -> str:
    """Render `rows`, of which the first is the header. Numeric columns are right-aligned.

    Args:
        rows: The cells, which are converted with `str` and escaped.
        style: "table", "markdown" or "latex".
    """
    cells = [[escape_control_characters(str(cell)) for cell in row] for row in rows]
    columns = []
    rules = []
    alignments = ""
    for column in zip(*cells, strict=True):
        is_numeric = all(map(_NUMBER.fullmatch, column[1:]))
        texts = [cell if _is_plain_number(cell) else escape_cell(cell, style) for cell in column]
        width = max(3, *map(len, texts))
        columns.append([text.rjust(width) if is_numeric else text.ljust(width) for text in texts])
        rules.append("-" * (width - 1) + (":" if is_numeric else "-"))
        alignments += "r" if is_numeric else "l"
    header, *body = zip(*columns, strict=True)
    if style == "markdown":
        return "".join(f"| {' | '.join(row)} |\n" for row in [header, rules, *body])
    if style == "latex":
        header_line, *body_lines = (" & ".join(row) + r" \\" for row in [header, *body])
        begin = r"\begin{tabular}{" + alignments + "}"
        lines = [begin, r"\hline", header_line, r"\hline", *body_lines, r"\hline", r"\end{tabular}"]
        return "\n".join(lines) + "\n"
    return "".join("  ".join(row).rstrip() + "\n" for row in [header, *body])


def _is_plain_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) and not cell.endswith("]")


def escape_cell(text: str, style: str) -> str:
    """Escape the characters of `text` that are markup in `style`."""
    if style == "latex":
        return text.translate(str.maketrans(_LATEX))
    if style == "markdown":
        # Brackets are markup only before a link's address, and an underscore only outside a word.
        return re.sub(r"[\\`*<>|&~$]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return text


def format_with_interval(
    value: float | None, interval: Sequence[float] | None, form: str = ".3f"
) -> str:
    """Return `value [low, high]` with the format specification `form`, or "-" for None."""
    if value is None:
        return "-"
    return f"{value:{form}}" + (
        f" [{interval[0]:{form}}, {interval[1]:{form}}]" if interval else ""
    )
