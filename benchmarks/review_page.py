"""The review page in Chromium with 1,000 excerpts, beside one with 50: load time and key latency.

Latency runs from a key that decides an event until the next excerpt's spectrogram is drawn. It is
measured over each page's last 40 excerpts, when all the others have been decided.
"""

import shutil
import statistics
import tempfile
from pathlib import Path

import common
from playwright.sync_api import sync_playwright

import fpdetect

DECIDE_UNTIMED_EXCERPTS = """() => {
    const untimed = page.excerpts.slice(0, -40);
    store.commit(untimed.map(({ targetIds }) => buildVerdictUpdate(targetIds[0], "accept")), {});
    sessionStorage.clear();
}"""

MEASURE_LATENCIES = """async () => {
    const latencies = [];
    for (let index = 0; index < 40; index++) {
        const startTime = performance.now();
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "a", bubbles: true }));
        await decodeExcerpt(selection.excerptIndex);
        await new Promise(requestAnimationFrame);
        latencies.push(performance.now() - startTime);
    }
    return latencies;
}"""


def write_page(directory, excerpt_count):
    """Write a page of events in the example recording, and return its path."""
    starts = [2 + 7 * index / excerpt_count for index in range(excerpt_count)]
    spans = tuple(fpdetect.Span(start, start + 0.3) for start in starts)
    # Distinct time ranges make a record for each event, so that excerpts do not show each other's.
    clips = [
        fpdetect.Clip(common.ROOT / "examples" / "library.flac", (span,), start=span.start - 2)
        for span in spans
    ]
    path = directory / f"{excerpt_count}.html"
    fpdetect.review(clips, path)
    return path


def main():
    """Print a row for each page."""
    rows = [["excerpts", "MB", "load s", "median latency ms", "max latency ms"]]
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for excerpt_count in (50, 1000):
            path = write_page(Path(directory), excerpt_count)
            tab = browser.new_page()
            load_seconds = common.time_call(tab.goto, path.as_uri())
            tab.evaluate(DECIDE_UNTIMED_EXCERPTS)
            tab.reload()
            latencies = tab.evaluate(MEASURE_LATENCIES)
            tab.close()
            figures = (path.stat().st_size / 1e6, load_seconds, statistics.median(latencies))
            rows.append([excerpt_count, *(f"{x:.1f}" for x in (*figures, max(latencies)))])
    common.print_table(rows)


if __name__ == "__main__":
    main()
