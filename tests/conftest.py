"""Fixtures, and the markers that say what a test needs.

A test whose requirement is missing is skipped. With `--fail-on-skip`, as in CI, that is a failure.
"""

import logging
import os
import shutil
from importlib.util import find_spec

import pytest
from hypothesis import settings

import fpdetect
from fpdetect.cli import main
from tests.support import SHARED, TINY_RECIPE, CliResult, write_training_corpus

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
settings.load_profile("seeded")

# Some build machines set a timeout of over 25 days, with which the HTTP client cannot connect.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "3600"

REQUIRED_MODULES = {
    "torch": ("torch", "transformers"),
    "phonetics": ("parselmouth", "matplotlib"),
    "cluster": ("distributed", "pyarrow"),
    "dev": ("mir_eval", "gradio", "lhotse", "opentimelineio"),
    "browser": ("playwright",),
    "firefox": ("websockets",),
}
# Any one of the programs will do.
REQUIRED_PROGRAMS = {"browser": ("chromium",), "firefox": ("firefox", "firefox-esr")}


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="report each skip as a failure")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "tiny_model" in item.fixturenames:
            item.add_marker("torch")
        for marker in item.iter_markers():
            missing = find_missing_requirement(marker.name)
            if missing:
                item.add_marker(pytest.mark.skip(reason=f"needs {missing}"))
                break


def find_missing_requirement(marker_name):
    """Return a description of what the marker needs and this environment lacks, or None."""
    for module in REQUIRED_MODULES.get(marker_name, ()):
        if not find_spec(module):
            return f"the {module} package"
    if marker_name == "shared_data" and not SHARED.is_dir():
        return "the data in ../shared"
    if marker_name == "download" and os.environ.get("HF_HUB_OFFLINE", "0") != "0":
        return "the Hugging Face Hub"
    programs = REQUIRED_PROGRAMS.get(marker_name)
    if programs and not any(map(shutil.which, programs)):
        return programs[0]
    if marker_name == "posix" and os.name != "posix":
        return "a POSIX system"
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    return fail_if_skipped(report, item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    return fail_if_skipped(report, collector.config)


def fail_if_skipped(report, config):
    """Turn a skip into a failure under `--fail-on-skip`."""
    if report.skipped and config.getoption("--fail-on-skip") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"--fail-on-skip: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def isolate_cache(tmp_path_factory):
    os.environ["FPDETECT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """A function that runs a command in this process, with `tmp_path` as working directory."""
    monkeypatch.chdir(tmp_path)

    def run_command(*args):
        capsys.readouterr()
        try:
            exit_code = main([str(arg) for arg in args])
        except SystemExit as system_exit:
            exit_code = system_exit.code
        return CliResult(exit_code, *capsys.readouterr())

    yield run_command
    logging.getLogger("fpdetect").handlers.clear()


@pytest.fixture(scope="session")
def training_corpus(tmp_path_factory):
    """A directory with train.jsonl and dev.jsonl from `write_training_corpus`, and tiny.toml."""
    directory = tmp_path_factory.mktemp("corpus")
    write_training_corpus(directory, "train", 12, seed=0)
    write_training_corpus(directory, "dev", 4, seed=1)
    (directory / "tiny.toml").write_text(TINY_RECIPE)
    return directory


@pytest.fixture(scope="session")
def tiny_model(training_corpus):
    """The directory of a standard Wav2Vec2Bert classifier, trained on `training_corpus`."""
    return fpdetect.train(
        training_corpus / "tiny.toml",
        train=training_corpus / "train.jsonl",
        dev=training_corpus / "dev.jsonl",
        out=training_corpus / "model",
    )
