"""Helpers for the tests: generated inputs, fixture models and assertions."""

# ruff: noqa: F401

from tests.support.commands import (
    CliResult,
    assert_cli_error,
    assert_cli_success,
    build_command,
    run_subprocess,
)
from tests.support.manifests import (
    assert_spans_close,
    get_span_times,
    make_record,
    read_jsonl,
    write_jsonl,
)
from tests.support.models import TINY_RECIPE, download_hub_model
from tests.support.paths import (
    EXAMPLE,
    MULTILABEL_TONE_MODEL,
    ROOT,
    SHARED,
    TONE_MODEL,
    TYPED_TONE_MODEL,
)
from tests.support.recordings import (
    DEFAULT_EVENTS,
    SAMPLE_RATE,
    TONE_SCORES,
    encode_audio,
    read_example_audio,
    synthesize_audio,
    write_multichannel_recording,
    write_recording,
    write_training_corpus,
)
