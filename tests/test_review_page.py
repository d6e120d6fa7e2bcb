"""The review page in Chromium."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fpdetect
from tests.support import (
    TONE_MODEL,
    assert_cli_success,
    assert_spans_close,
    get_span_times,
    make_record,
    read_jsonl,
    write_jsonl,
    write_recording,
)

pytestmark = pytest.mark.browser

MARKUP = "</script><img src=x onerror=alert(1)>"
EVENT_TIMES = [(2.0, 2.4), (6.0, 6.4), (10.0, 10.4), (14.0, 14.4), (18.0, 18.4)]


@pytest.fixture(scope="module")
def shared_tab():
    """One offline tab for all the tests, since starting a renderer process is slow."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_context(offline=True).new_page()
        tab.on("dialog", lambda dialog: dialog.accept())
        yield tab


@pytest.fixture
def page(shared_tab, cli):
    """The tab with empty storage. A script error fails the test. `cli` sets the directory."""
    errors = []

    def record_error(error):
        errors.append(error)

    shared_tab.on("pageerror", record_error)
    shared_tab.set_viewport_size({"width": 800, "height": 700})
    yield shared_tab
    shared_tab.evaluate("player.stop(); localStorage.clear(); sessionStorage.clear()")
    shared_tab.remove_listener("pageerror", record_error)
    assert not errors


def write_predictions(event_times=EVENT_TIMES):
    write_recording("a.wav", [], duration=20)
    spans = [
        (start, end, "filled_pause", 0.95 - index / 10)
        for index, (start, end) in enumerate(event_times)
    ]
    write_jsonl("p.jsonl", [make_record("a.wav", *spans)])


def open_review(page, data="p.jsonl", out="review.html", **options):
    fpdetect.review(data, out, **options)
    page.goto(Path(out).absolute().as_uri())


def press_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def click_command(page, name, **options):
    page.click(f"[data-command={name}]", **options)


def download_decisions(page):
    with page.expect_download() as download:
        press_keys(page, "d")
    download.value.save_as("decisions.json")
    return json.loads(Path("decisions.json").read_text("utf-8"))


def download_verdicts(page):
    return {entry["start"]: entry["verdict"] for entry in download_decisions(page)["decisions"]}


def apply_download(page, data="p.jsonl", **options):
    download_decisions(page)
    return fpdetect.apply_decisions(data, "decisions.json", **options)


def drag_track(page, excerpt, start_time, end_time):
    """Drag across the spectrogram, which shows the interval `excerpt`."""
    box = page.locator("#track").bounding_box()
    start_x, end_x = np.interp([start_time, end_time], excerpt, [box["x"], box["x"] + box["width"]])
    page.mouse.move(start_x, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(end_x, box["y"] + box["height"] / 2, steps=2)
    page.mouse.up()


def test_keyboard_decisions_survive_reload_and_markup_stays_text(cli, page):
    name = write_recording("<b>a&.wav", [], duration=12)
    spans = [(2.8, 3.0, MARKUP, 0.99), (4.9, 5.3), (8.5, 8.9)]
    words = [{"start": 2, "end": 2.5, "text": MARKUP}]
    write_jsonl("p.jsonl", [make_record(name, *spans, words=words)])
    assert "audio excerpts" in assert_cli_success(cli("review", "p.jsonl")).stderr
    page.goto(Path("review.html").absolute().as_uri())
    page.wait_for_selector("canvas[width='800']")
    assert page.locator("img, b").count() == 0
    assert MARKUP in page.inner_text("#title")
    assert MARKUP in page.inner_text("#words")
    press_keys(page, "Space a 2 r")
    page.reload()
    press_keys(page, "u")
    assert page.inner_text("#progress") == "2 of 3 decided"
    download_decisions(page)
    result = assert_cli_success(cli("review", "p.jsonl", "--decisions", "decisions.json"))
    spans = read_jsonl(Path("corrected.jsonl"))[0]["spans"]
    assert get_span_times(spans) == [(2.8, 3.0), (8.5, 8.9)]
    assert "machine false positive nasal 1" in " ".join(result.stdout.split())


def test_undo_and_redo_follow_the_history(page):
    write_predictions()
    open_review(page)
    press_keys(page, "a j r r n r u")
    assert download_verdicts(page) == {2: "accept", 10: "reject", 14: "reject"}
    assert page.inner_text("#title").startswith("2.")
    click_command(page, "undo")
    assert download_verdicts(page) == {2: "accept", 10: "reject"}
    press_keys(page, "y Control+Shift+Z")
    assert download_verdicts(page) == {2: "accept", 6: "reject", 10: "reject", 14: "reject"}


def test_next_undecided_searches_forward_and_double_click_decides_once(page):
    write_predictions()
    open_review(page)
    press_keys(page, "j j a k n")
    assert page.inner_text("#title").startswith("4.")
    click_command(page, "reject", click_count=2)
    assert download_verdicts(page) == {10: "accept", 14: "reject"}


def test_mouse_moves_boundaries_and_adds_an_event(page):
    write_predictions([(2.0, 2.4)])
    open_review(page)
    excerpt = (0.5, 3.9)
    drag_track(page, excerpt, 1.99, 1.79)
    drag_track(page, excerpt, 2.41, 2.71)
    drag_track(page, excerpt, 3.5, 3.1)
    page.select_option("#type", "um")
    corrected = apply_download(page)
    spans = corrected.clips[0].spans
    assert_spans_close(spans, [(1.8, 2.7), (3.1, 3.5)], tolerance=0.01)
    assert [(span.type, span.score) for span in spans] == [(None, None), ("um", None)]
    assert corrected.tally == {("accepted", "corrected"): 1, ("machine false negative", "added"): 1}


def test_keyboard_edits_splits_merges_and_relabels(page):
    write_predictions([(2.0, 2.4), (2.6, 2.8), (10.0, 10.4), (14.0, 14.4)])
    open_review(page)
    press_keys(page, "m q q p t")
    press_keys(page, "n ArrowRight s c w l")
    page.keyboard.type("laughter\n")
    press_keys(page, "n x " + "ArrowLeft " * 10 + "i i x")
    spans = apply_download(page).clips[0].spans
    assert [(span.start, span.end, span.label, span.type) for span in spans] == [
        (1.96, 2.82, "filled_pause", "uh"),
        (10.0, 10.26, "filled_pause", None),
        (10.28, 10.4, "laughter", None),
        (13.45, 13.75, "filled_pause", None),
    ]


def test_only_played_or_confirmed_time_is_checked(page):
    write_predictions()
    open_review(page)
    press_keys(page, "a Enter")
    page.wait_for_function("() => player.currentTime > 8.7")
    press_keys(page, "r")
    checked = apply_download(page).clips[0].fields["checked"]
    assert checked[:2] == [[2.0, 2.4], [4.5, 7.9]]
    assert checked[2][0] == 8.5
    assert checked[2][1] > 8.7
    assert checked[-1][1] <= 11.9


def test_an_edit_plays_its_result_and_audio_is_aligned(page):
    samples = np.zeros(160_000)
    samples[80_000] = 0.9
    soundfile.write("a.wav", samples, 16_000)
    write_jsonl("p.jsonl", [make_record("a.wav", (5, 5.2))])
    open_review(page)
    peak_time = page.evaluate("""decodeExcerpt(0).then((buffer) => {
        const samples = buffer.getChannelData(0);
        return samples.indexOf(samples.reduce((a, b) => Math.max(a, b))) / 16000;
    })""")
    assert peak_time == pytest.approx(1.5, abs=0.005)
    page.evaluate("""() => {
        window.playbacks = [];
        AudioBufferSourceNode.prototype.start = (when, ...interval) => playbacks.push(interval);
        AudioBufferSourceNode.prototype.stop = () => {};
    }""")
    click_command(page, "playEvent")
    press_keys(page, "q")
    page.wait_for_function("() => playbacks.length === 2")
    assert np.allclose(page.evaluate("playbacks"), [[1.5, 0.2], [1.48, 0.22]])


def test_limited_page_has_its_own_decisions_and_can_start_over(page):
    write_predictions()
    open_review(page)
    press_keys(page, "a a a a a")
    open_review(page, out="limited.html", limit=2)
    assert page.inner_text("#score") == "score 0.55"
    press_keys(page, "r")
    assert download_verdicts(page) == {18: "reject"}
    click_command(page, "clearDecisions")
    page.reload()
    record = download_decisions(page)
    assert (record["decisions"], record["checked"]) == ([], [])


def test_second_tab_updates_and_full_storage_loses_nothing(page):
    write_predictions()
    open_review(page)
    second_tab = page.context.new_page()
    second_tab.goto(page.url)
    press_keys(second_tab, "a")
    page.wait_for_selector("#progress:text('1 of 5 decided')")
    assert page.get_attribute("[data-command=accept]", "aria-pressed") == "true"
    second_tab.close()
    page.evaluate("""() => {
        for (let size = 1 << 22; size >= 1; size >>= 1) {
            try { localStorage.setItem(`filler-${size}`, "x".repeat(size)); } catch {}
        }
    }""")
    press_keys(page, "j r r")
    assert "cannot store" in page.inner_text("#warning:visible")
    assert download_verdicts(page) == {2: "accept", 6: "reject", 10: "reject"}


def test_gold_page_states_consequences_and_corrects_the_gold(cli, page):
    write_recording("a.wav", [], duration=12)
    write_jsonl("g.jsonl", [make_record("a.wav", (1, 1.2), (2.8, 3), (6, 6.3))])
    write_jsonl("p.jsonl", [make_record("a.wav", (2.8, 3.1), (4.9, 5.3), (10, 10.2))])
    open_review(page, gold="g.jsonl")
    assert "delete from the gold" in page.inner_text("#causes-legend")
    press_keys(page, "6 6 a 1")
    corrected = apply_download(page, gold="g.jsonl")
    assert get_span_times(corrected.clips[0].spans) == [(2.8, 3), (4.9, 5.3), (6, 6.3)]
    assert corrected.tally == {
        ("human false positive", ""): 1,
        ("human false negative", ""): 1,
        ("machine false negative", ""): 1,
        ("machine false positive", "lengthened vowel"): 1,
    }
    result = cli("review", "p.jsonl", "--gold", "g.jsonl", "--decisions", "decisions.json")
    assert "gold errors 2" in " ".join(assert_cli_success(result).stdout.split())


def test_confirming_a_training_excerpt_rejects_its_candidate(page):
    write_recording("a.wav", [(2.0, 2.4, "weak"), (3.0, 3.3, "uh")], duration=8)
    open_review(page, "a.wav", for_training=1, model=TONE_MODEL)
    press_keys(page, "Enter")
    (clip,) = apply_download(page, "a.wav").clips
    assert_spans_close(clip.spans, [(3.0, 3.3)])
    assert_spans_close(clip.ignore, [(0, 0.7), (3.7, 4.7)])


def test_sample_excerpt_is_decided_only_when_all_of_it_is_checked(page):
    write_predictions([(2.0, 2.4), (7.0, 7.4), (12.0, 12.4), (17.0, 17.4)])
    open_review(page, sample=4)
    press_keys(page, "r")
    assert page.inner_text("#progress") == "0 of 4 decided"
    assert "All marked correctly" in page.inner_text("#hint")
    press_keys(page, "Enter Enter Enter Enter")
    assert apply_download(page).estimates.precision.value == 0.75


@pytest.mark.parametrize(("width", "height"), [(1000, 400), (340, 600)])
def test_current_event_stays_on_screen_after_reload_and_scrolling(page, width, height):
    write_predictions([(index / 2, index / 2 + 0.1) for index in range(30)])
    page.set_viewport_size({"width": width, "height": height})
    open_review(page)
    press_keys(page, "a a")
    page.reload()
    for selector in ("nav", "main"):
        page.hover(selector)
        page.mouse.wheel(0, 5000)
        page.wait_for_function(f"() => document.querySelector('{selector}').scrollTop > 0")
    assert page.inner_text("#location").endswith("1.10 s in a.wav")
    for selector in ("#location", ".event.selected"):
        is_on_top = """(element) => {
            const { x, y, width, height } = element.getBoundingClientRect();
            return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
        }"""
        assert page.locator(selector).evaluate(is_on_top)
    assert page.evaluate("document.documentElement.scrollWidth") == width
