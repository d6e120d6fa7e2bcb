import shlex

import pytest

from tests.compatibility.annotation_files import DURATION
from tests.support import (
    DEFAULT_EVENTS,
    MULTILABEL_TONE_MODEL,
    TONE_MODEL,
    assert_cli_success,
    make_record,
    write_jsonl,
    write_recording,
)

FIXTURE_MODELS = {"default": TONE_MODEL, "large": MULTILABEL_TONE_MODEL}


@pytest.fixture
def run(cli):
    """A function that runs a command line as the docs print it, and asserts that it succeeds.

    Fixture models replace the bundled ones, whose weights change between releases.
    """

    def run_command_line(command_line, *extra_arguments):
        program, *arguments = shlex.split(command_line, comments=True)
        assert program == "fpdetect"
        if arguments[0] == "detect":
            arguments += ["--jobs", "1"] + (
                [] if "--model" in arguments else ["--model", "default"]
            )
        for index, argument in enumerate(arguments):
            if arguments[index - 1] == "--model":
                arguments[index] = FIXTURE_MODELS.get(argument, argument)
        return assert_cli_success(cli(*arguments, *extra_arguments))

    return run_command_line


@pytest.fixture
def scored_corpus(tmp_path, monkeypatch):
    """Two recordings, `gold.jsonl` and `found.jsonl`, with 4 hits, 2 false alarms and 1 miss."""
    monkeypatch.chdir(tmp_path)
    references = {"F": DEFAULT_EVENTS[:2], "M": [*DEFAULT_EVENTS[1:], (6.0, 6.3)]}
    predictions = [(start, end, "filled_pause", 0.95) for start, end in DEFAULT_EVENTS]
    gold = []
    predicted = []
    for seed, (gender, spans) in enumerate(references.items()):
        path = write_recording(f"{gender}.wav", duration=DURATION, seed=seed)
        fields = {"duration": DURATION, "gender": gender, "speaker": f"s{seed}", "language": "en"}
        gold.append(make_record(path, *spans, **fields))
        predicted.append(make_record(path, *predictions, **fields))
    write_jsonl("gold.jsonl", gold)
    write_jsonl("found.jsonl", predicted)
