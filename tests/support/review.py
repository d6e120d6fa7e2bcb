"""Reading a review page's data, and writing decisions as the page would, with no browser."""

import json
import re
from pathlib import Path


def read_page_data(path="review.html"):
    """Return the JSON that the page embeds."""
    html = Path(path).read_text("utf-8")
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', html)[1])


def get_target_events(page):
    """Return the events that the page asks about, in its order."""
    ids = [event_id for excerpt in page["excerpts"] for event_id in excerpt["targetIds"]]
    return [page["events"][event_id] for event_id in ids]


def write_decisions(page, decisions, checked_excerpts=(), path="decisions.json"):
    """Write a decisions file in which `checked_excerpts` were heard whole."""
    decided_ids = {decision["id"] for decision in decisions}
    record = {key: page[key] for key in ("format", "version", "gold", "purpose", "sample")}
    record["decisions"] = decisions
    record["checked"] = [
        {"clip": excerpt["clip"], **excerpt["editable"]} for excerpt in checked_excerpts
    ]
    record["undecided"] = [
        event
        for event in page["events"].values()
        if event["id"] not in decided_ids and event["kind"] != "gold"
    ]
    Path(path).write_text(json.dumps(record), encoding="utf-8")
    return path


def answer_from_references(page, references, excerpt_count=None, path="decisions.json"):
    """Decide the first excerpts from `references`: `(start, end)` pairs by recording name."""
    excerpts = page["excerpts"][:excerpt_count]
    decisions = {}
    for excerpt in excerpts:
        intervals = references[excerpt["recording"]]
        events = [page["events"][event_id] for event_id in excerpt["visibleIds"]]
        for event in events:
            is_correct = any(_overlaps(event, *interval) for interval in intervals)
            decisions[event["id"]] = event | {"verdict": "accept" if is_correct else "reject"}
        for start, end in intervals:
            is_shown = any(_overlaps(event, start, end) for event in events)
            if _overlaps(excerpt, start, end) and not is_shown:
                event_id = f"added-{excerpt['clip']}-{start}"
                decisions[event_id] = {
                    "id": event_id,
                    "clip": excerpt["clip"],
                    "start": start,
                    "end": end,
                    "label": "filled_pause",
                    "kind": "added",
                    "verdict": "accept",
                }
    return write_decisions(page, list(decisions.values()), excerpts, path)


def _overlaps(record, start, end):
    return record["start"] < end and start < record["end"]
