"""MP3 decoding, `file://` storage and downloads in Firefox.

Playwright drives only its own patched build, so this speaks WebDriver BiDi to the system's.
"""

import itertools
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fpdetect
from tests.support import get_span_times, make_record, write_jsonl

pytestmark = pytest.mark.firefox

TIMEOUT_SECONDS = 120


class FirefoxSession:
    """A minimal WebDriver BiDi client."""

    def __init__(self, connection):
        self._connection = connection
        self._command_ids = itertools.count(1)
        self._events = []
        self.send_command("session.new", capabilities={})
        self.send_command("session.subscribe", events=["browsingContext.downloadEnd"])

    def send_command(self, method, **params):
        command_id = next(self._command_ids)
        self._connection.send(json.dumps({"id": command_id, "method": method, "params": params}))
        while True:
            message = json.loads(self._connection.recv(TIMEOUT_SECONDS))
            if message.get("id") == command_id:
                assert message["type"] == "success", message
                return message["result"]
            self._events.append(message)

    def wait_for_download(self):
        event = self._events or [json.loads(self._connection.recv(TIMEOUT_SECONDS))]
        return event[0]["params"]["filepath"]

    def open_tab(self, path):
        tab = self.send_command("browsingContext.create", type="tab")["context"]
        url = Path(path).absolute().as_uri()
        self.send_command("browsingContext.navigate", context=tab, url=url, wait="complete")
        return tab

    def evaluate_script(self, tab, expression):
        response = self.send_command(
            "script.evaluate", expression=expression, target={"context": tab}, awaitPromise=True
        )
        assert response["type"] == "success", response
        return response["result"]["value"]

    def press_keys(self, tab, keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        source = {"type": "key", "id": "keyboard", "actions": actions}
        self.send_command("input.performActions", context=tab, actions=[source])


@pytest.fixture
def firefox(tmp_path):
    from websockets.sync.client import connect

    profile = tmp_path / "profile"
    profile.mkdir()
    (profile / "user.js").write_text(
        'user_pref("browser.download.folderList", 2);\n'
        f'user_pref("browser.download.dir", {json.dumps(str(tmp_path))});\n'
    )
    executable = shutil.which("firefox-esr") or shutil.which("firefox")
    command = [executable, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            matches = (re.search(r"ws://\S+", line) for line in process.stderr)
            url = next(filter(None, matches))[0]
            with connect(f"{url}/session", proxy=None, open_timeout=TIMEOUT_SECONDS) as connection:
                yield FirefoxSession(connection)
        finally:
            process.terminate()


def test_audio_is_aligned_and_decisions_are_stored_and_downloaded(cli, firefox):
    samples = np.zeros(160_000)
    samples[80_000] = 0.9
    soundfile.write("a.wav", samples, 16_000)
    write_jsonl("p.jsonl", [make_record("a.wav", (5, 5.2), (7, 7.2), (9, 9.2))])
    fpdetect.review("p.jsonl", "review.html")
    first_tab = firefox.open_tab("review.html")
    find_peak = """decodeExcerpt(0).then((buffer) => {
        const samples = buffer.getChannelData(0);
        return samples.indexOf(samples.reduce((a, b) => Math.max(a, b))) / 16000;
    })"""
    assert firefox.evaluate_script(first_tab, find_peak) == pytest.approx(1.5, abs=0.005)
    firefox.press_keys(first_tab, "par")

    second_tab = firefox.open_tab("review.html")
    get_progress = "document.getElementById('progress').textContent"
    assert firefox.evaluate_script(second_tab, get_progress) == "2 of 3 decided"
    firefox.press_keys(second_tab, "rd")
    corrected = fpdetect.apply_decisions("p.jsonl", firefox.wait_for_download())
    assert get_span_times(corrected.clips[0].spans) == [(5, 5.22)]
    assert firefox.evaluate_script(first_tab, get_progress) == "3 of 3 decided"
