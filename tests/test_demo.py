"""The Gradio demo, in a browser."""

import io
import runpy
import shutil

import pytest
import soundfile

import fpdetect
from tests.support import ROOT, TYPED_TONE_MODEL, assert_spans_close, write_recording

pytestmark = [pytest.mark.dev, pytest.mark.browser]

EVENTS = [(1.0, 1.4, "uh"), (2.5, 3.2, "um")]
TIMEOUT_MILLISECONDS = 120_000


@pytest.fixture
def page(tmp_path, monkeypatch):
    """A tab with the demo, whose requests to any other server are aborted."""
    from playwright.sync_api import sync_playwright

    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "gradio"))
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    app = runpy.run_path(str(ROOT / "examples/demo.py"))["build_app"](TYPED_TONE_MODEL)
    _, url, _ = app.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            tab = browser.new_page(reduced_motion="reduce")
            tab.set_default_timeout(TIMEOUT_MILLISECONDS)
            tab.route(lambda address: not address.startswith(url), lambda route: route.abort())
            tab.goto(url)
            yield tab
    finally:
        app.close()


def test_upload_view_play_and_download(page, tmp_path):
    recording = write_recording(tmp_path / "talk.wav", EVENTS)
    page.locator("input[type=file]").first.set_input_files(recording)
    page.get_by_text("2 events in 6.0 s").wait_for()
    rectangles = page.get_by_role("img", name="Waveform with events").locator("rect").all()
    starts = [float(rectangle.get_attribute("x")) for rectangle in rectangles]
    assert starts == pytest.approx([1.0, 2.5], abs=0.041)

    with page.expect_response(lambda response: response.url.endswith("/audio.wav")) as received:
        page.get_by_text("um", exact=True).last.click()
    played = soundfile.info(io.BytesIO(page.request.get(received.value.url).body()))
    assert played.duration == pytest.approx(0.7 + 2 * 0.5, abs=0.05)

    with page.expect_download() as downloaded:
        page.locator("a[download='talk.eaf']").click()
    downloaded.value.save_as(tmp_path / "talk.eaf")
    assert b"gradio" not in (tmp_path / "talk.eaf").read_bytes()
    (clip,) = fpdetect.prepare(
        [tmp_path / "talk.eaf"], fpdetect.Selection(tiers=("filled_pause",))
    ).clips
    assert clip.audio.samefile(recording)
    assert_spans_close(clip.spans, EVENTS)
