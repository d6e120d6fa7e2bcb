"""Formatting of a report's rows as text tables."""

from collections.abc import Sequence

from fpdetect.core.types import Row
from fpdetect.evaluation.bootstrap import MIN_UNIT_COUNT
from fpdetect.utils.tables import format_table, format_with_interval

_METRIC_TITLES = {"recall": "recall", "precision": "precision", "f1": "F1", "macro_f1": "macro F1"}
_COMPARISON_RULES = {"one-to-one": "one_to_one", "paper": "paper"}


def format_scores(rule: str, rows: Sequence[Row], differences: Sequence[Row], style: str) -> str:
    """Format the scores, then any corpus estimates, and then any differences between systems.

    Args:
        rule: The scoring rule.
        rows: `Report.rows`.
        differences: `Report.differences`.
        style: "table", "markdown" or "latex".

    Returns:
        The tables, separated by blank lines.
    """
    keys = ["set"]
    for key in ("group", "label", "system", "decoding"):
        if len({row[key] for row in rows}) > 1:
            keys.append(key)
    has_types = any(row.get("typed_matches") for row in rows)
    sections = [
        [_get_key_cells(row, keys) | _get_score_cells(row, rule, has_types) for row in rows],
        [_get_key_cells(row, keys) | _get_corpus_cells(row) for row in rows if "corpus" in row],
        [_get_key_cells(row, keys) | _get_difference_cells(row) for row in differences],
    ]
    return "\n".join(format_cells(section, style) for section in sections if section)


def format_cells(rows: Sequence[Row], style: str) -> str:
    """Format rows that are keyed by column title as one table."""
    return format_table([list(rows[0]), *(list(row.values()) for row in rows)], style)


def format_notes(rule: str, total: Row) -> str:
    """Return the sentences that explain the table whose overall row is `total`."""
    units = f"{total['units']} {total['resampled']}"
    if total["units"] < 2:
        intervals = "One recording gives no interval."
    elif total["units"] < MIN_UNIT_COUNT:
        intervals = f"Brackets are 95% bootstrap intervals over {units}: too few to trust."
    else:
        intervals = f"Brackets are 95% bootstrap intervals over {units}."
    sentences = [f"Rule: {rule}.", intervals]
    if "onset_error" in total:
        sentences.append("Onset and offset are median absolute errors.")
    if total.get("typed_matches"):
        sentences.append(f"Type accuracy is over {total['typed_matches']} matched events.")
    if "corpus" in total:
        sentences.append("The corpus figures weight each clip by its inverse sampling probability.")
    return " ".join(sentences)


def _get_key_cells(row: Row, keys: Sequence[str]) -> Row:
    return {key: row[key] or "-" for key in keys if key in row}


def _get_score_cells(row: Row, rule: str, has_types: bool) -> Row:
    cells = {key.upper(): row[key] for key in ("tp", "fp", "fn")}
    for key, title in _METRIC_TITLES.items():
        if key in row:
            interval = row["intervals"][key] if key.endswith("f1") else None
            cells[title] = format_with_interval(row[key], interval)
    if "onset_error" not in row:
        return cells
    other_rule = "paper" if rule == "one-to-one" else "one-to-one"
    cells[f"{other_rule} F1"] = f"{row[_COMPARISON_RULES[other_rule]]['f1']:.3f}"
    for boundary in ("onset", "offset"):
        seconds = row[f"{boundary}_error"]
        cells[f"{boundary} ms"] = "-" if seconds is None else f"{1000 * seconds:.0f}"
    if has_types:
        cells["type accuracy"] = format_with_interval(row["type_accuracy"], None)
    return cells


def _get_corpus_cells(row: Row) -> Row:
    corpus = row["corpus"]
    return {
        f"corpus {title}": format_with_interval(corpus[key], corpus["intervals"][key])
        for key, title in _METRIC_TITLES.items()
        if key in corpus
    }


def _get_difference_cells(row: Row) -> Row:
    return {
        "first": row["first"],
        "second": row["second"],
        "F1, second minus first": format_with_interval(row["f1"], row["interval"], "+.3f"),
    }
