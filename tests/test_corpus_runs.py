"""Runs over a corpus: interruption, resuming, worker processes and clusters."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fpdetect
from fpdetect.batch import executors, journal, migration
from fpdetect.batch.worker import DetectorSpec
from fpdetect.inference.options import DetectorOptions
from tests.support import (
    ROOT,
    SAMPLE_RATE,
    TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    make_record,
    read_jsonl,
    run_subprocess,
    synthesize_audio,
    write_jsonl,
    write_multichannel_recording,
    write_recording,
)

RECORDING_COUNT = 96
CLUSTER_OPTIONS = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    directory = tmp_path_factory.mktemp("corpus")
    samples = synthesize_audio([(0.3, 0.7)], 3)
    for index in range(RECORDING_COUNT):
        path = directory / f"d{index % 3}" / f"{index // 3:03}.wav"
        path.parent.mkdir(exist_ok=True)
        soundfile.write(path, np.roll(samples, 160 * index), SAMPLE_RATE)
    return directory


@pytest.fixture(scope="module")
def expected_records(corpus, tmp_path_factory):
    output_path = tmp_path_factory.mktemp("uninterrupted") / "out.jsonl"
    assert_cli_success(run_detect(corpus, output_path))
    return read_jsonl(output_path)


@pytest.fixture
def detect(cli):
    """Run `detect corpus --out out.jsonl` in this process."""
    command = ["detect", "corpus", "--out", "out.jsonl", "--model", TONE_MODEL, "--jobs", "1"]
    return lambda *args: cli(*command, *args)


def run_detect(source, output_path, *args, **options):
    command = ["detect", source, "--out", output_path, "--model", TONE_MODEL]
    return run_subprocess(*command, *args, **options)


def count_stored_results(output_path):
    uri = f"file:{output_path}.unfinished/results.sqlite?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as database:
        return database.execute("SELECT count(*) FROM results").fetchone()[0]
    return 0


def start_paused_run(source, output_path):
    """Return a run that has stored some results, and cannot finish before `resume_run`."""
    code = f"""
import os, signal, sys
from fpdetect.batch.journal import Journal
from fpdetect.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.
commit = Journal.commit
def commit_and_pause(self):
    commit(self)
    Journal.commit = commit
    os.kill(os.getpid(), signal.SIGSTOP)
Journal.commit = commit_and_pause
sys.exit(main(["detect", "{source}", "--out", "{output_path}", "--model", "{TONE_MODEL}"]))
"""
    process = subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True)
    _, status = os.waitpid(process.pid, os.WUNTRACED)
    assert os.WIFSTOPPED(status)
    assert count_stored_results(output_path) == 1
    return process


def resume_run(process):
    process.send_signal(signal.SIGCONT)
    process.communicate(timeout=60)  # This returns only when the workers have exited too.
    return process.returncode


def interrupt_run(source, output_path, signal_name="SIGKILL"):
    process = start_paused_run(source, output_path)
    process.send_signal(getattr(signal, signal_name))
    return resume_run(process)


def write_corpus_with_failure():
    write_recording("corpus/a.wav")
    write_recording("corpus/b.wav")
    Path("corpus/c.wav").write_text("not audio")


def get_output_names():
    return [Path(record["audio"]).name for record in read_jsonl(Path("out.jsonl"))]


def test_order_is_fixed_and_equal_names_stay_apart(expected_records):
    names = [record["audio"] for record in expected_records]
    assert names == sorted(set(names))
    assert [len(record["spans"]) for record in expected_records] == [1] * RECORDING_COUNT


@pytest.mark.posix
@pytest.mark.parametrize(("signal_name", "exit_code"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_detect_resumes_after_signal(corpus, expected_records, tmp_path, signal_name, exit_code):
    output_path = tmp_path / "out.jsonl"
    assert interrupt_run(corpus, output_path, signal_name) == exit_code
    assert not output_path.exists()
    assert "Resuming" in assert_cli_success(run_detect(corpus, output_path)).stderr
    assert read_jsonl(output_path) == expected_records
    assert list(tmp_path.iterdir()) == [output_path]


@pytest.mark.posix
def test_detect_resumes_after_a_full_disk(corpus, expected_records, tmp_path):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    output_path = tmp_path / "out.jsonl"
    assert_cli_error(run_detect(corpus, output_path, preexec_fn=limit_file_size), "out.jsonl")
    assert not output_path.exists()
    assert_cli_success(run_detect(corpus, output_path))
    assert read_jsonl(output_path) == expected_records


@pytest.mark.posix
def test_second_run_on_one_output_is_refused(corpus, expected_records, tmp_path):
    first = start_paused_run(corpus, tmp_path / "out.jsonl")
    second = run_detect(corpus, tmp_path / "out.jsonl")
    assert resume_run(first) == 0
    assert_cli_error(second, "another run")
    assert read_jsonl(tmp_path / "out.jsonl") == expected_records


@pytest.mark.posix
def test_changed_recording_is_detected_again(detect):
    write_corpus_with_failure()
    detect()
    status = Path("corpus/a.wav").stat()
    write_recording("corpus/a.wav", [])
    os.utime("corpus/a.wav", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "Resuming: 1 of 3" in detect().stderr
    assert [len(record["spans"]) for record in read_jsonl(Path("out.jsonl"))] == [0, 3]


def test_retrying_failures_needs_no_overwrite(detect):
    write_corpus_with_failure()
    assert_cli_error(detect(), "c.wav", "not readable")
    assert get_output_names() == ["a.wav", "b.wav"]
    write_recording("corpus/c.wav")
    assert "Resuming: 2 of 3" in assert_cli_success(detect()).stderr
    assert get_output_names() == ["a.wav", "b.wav", "c.wav"]
    assert not Path("out.jsonl.unfinished").exists()


@pytest.mark.parametrize("change", ["edited", "unmounted", "corrupted", "threshold"])
def test_resuming_never_loses_an_earlier_result(detect, change):
    write_corpus_with_failure()
    detect()
    write_recording("corpus/c.wav")
    arguments = ["--threshold", "1"] if change == "threshold" else []
    if change == "edited":
        write_jsonl("out.jsonl", [make_record("corpus/a.wav", (1, 2))])
    elif change == "unmounted":
        Path("corpus/a.wav").unlink()
    elif change == "corrupted":
        Path("corpus/a.wav").write_text("not audio")
    original = Path("out.jsonl").read_text()
    assert_cli_error(detect(*arguments), "out.jsonl", "--overwrite")
    assert Path("out.jsonl").read_text() == original
    detect(*arguments, "--overwrite")
    assert get_output_names()[-1] == "c.wav"
    assert any(record["spans"] for record in read_jsonl(Path("out.jsonl"))) != bool(arguments)


def test_damaged_recording_is_written_listed_and_retried(detect):
    path = write_recording("corpus/a.wav")
    complete = path.read_bytes()
    path.write_bytes(complete[: len(complete) // 2])
    for _ in range(2):
        assert_cli_error(detect(), "a.wav", "3.00 s of audio are lost")
        (record,) = read_jsonl(Path("out.jsonl"))
        assert (len(record["spans"]), record["duration"]) == (2, 6)
        assert np.allclose(record["ignore"], [[3, 6]], atol=0.01)
    assert "a.wav" in Path("out.jsonl.unfinished/failed.txt").read_text()
    path.write_bytes(complete)
    assert_cli_success(detect())
    assert "ignore" not in read_jsonl(Path("out.jsonl"))[0]


def test_format_1_run_directory_resumes(detect):
    """Its results are reused, except where that version mixed the channels."""
    spec = DetectorSpec.from_model(TONE_MODEL, DetectorOptions())
    fingerprint = migration.compute_legacy_fingerprint(spec)
    script = (ROOT / "tests/compatibility/fixtures/unfinished/results.sql").read_text()
    assert fingerprint in script
    paths = [
        write_recording("corpus/mono.wav"),
        write_multichannel_recording("corpus/stereo.wav", [[(1, 1.4)], [(3, 3.4)]]),
    ]
    write_recording("corpus/was-unreadable.wav")
    write_jsonl("out.jsonl", [make_record(path, (5, 5.5)) for path in paths])
    directory = Path("out.jsonl.unfinished")
    directory.mkdir()
    (directory / "failed.txt").write_text("corpus/was-unreadable.wav: not readable\n")
    with closing(sqlite3.connect(directory / "results.sqlite")) as database:
        database.executescript(f"{script} DELETE FROM results;")
        for path in paths:
            key = json.dumps([str(path.resolve()), None, None, None])
            stamp = journal.compute_stamp(fpdetect.Clip(path))
            row = (fingerprint, key, stamp, 6.0, '[[5.0, 5.5, "filled_pause", 0.7]]')
            database.execute("INSERT INTO results VALUES (?, ?, ?, ?, ?)", row)
        database.commit()
    assert "Resuming: 1 of 3" in assert_cli_success(detect()).stderr
    assert [len(record["spans"]) for record in read_jsonl(Path("out.jsonl"))] == [1, 2, 3]


@pytest.mark.posix
def test_file_that_crashes_its_worker_is_listed(corpus, tmp_path):
    code = """
import multiprocessing, os, signal, sys
from fpdetect.audio import reader
from fpdetect.batch import executors
from fpdetect.cli import main
executors._IsolatedContext = lambda: multiprocessing.get_context("fork")  # To inherit the patch.
open_decoder = reader.open_decoder
def crash_on_one_file(path):
    if path.name == "007.wav":
        os.kill(os.getpid(), signal.SIGKILL)
    return open_decoder(path)
reader.open_decoder = crash_on_one_file
sys.exit(main())
"""
    output_path = tmp_path / "out.jsonl"
    arguments = ["detect", corpus / "d1", "--out", output_path, "--model", TONE_MODEL]
    process = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True)
    assert process.returncode == 1
    assert len(read_jsonl(output_path)) == RECORDING_COUNT // 3 - 1
    (failure,) = (tmp_path / "out.jsonl.unfinished" / "failed.txt").read_text().splitlines()
    assert "007.wav: its worker died" in failure


def test_spawned_workers_need_no_main_guard(corpus, expected_records, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, threading, fpdetect\n"
        "print('started')\n"
        "# A second thread rules out fork, as Windows and macOS do.\n"
        "threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
        "summary = fpdetect.detect(sys.argv[1], sys.argv[2], model=sys.argv[3], jobs=2)\n"
        "sys.exit(len(summary.errors))\n"
    )
    command = [sys.executable, script, corpus, tmp_path / "out.jsonl", TONE_MODEL]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert process.stdout == "started\n"
    assert read_jsonl(tmp_path / "out.jsonl") == expected_records


def test_windows_has_at_most_61_workers(monkeypatch):
    spec = DetectorSpec.from_model(TONE_MODEL, DetectorOptions())
    monkeypatch.setattr(executors._IsolatedContext, "RawValue", lambda *_: None)
    monkeypatch.setattr(sys, "platform", "win32")
    assert executors.ProcessExecutor(spec, jobs=128, task_count=1000).worker_count == 61


@pytest.mark.cluster
def test_parquet_holds_what_the_manifest_does(cli):
    import pyarrow.parquet

    write_recording("a.wav")
    write_jsonl("in.jsonl", [make_record("a.wav", age=30), make_record("a.wav", age=41, end=2)])
    for name in "out.parquet", "out.jsonl":
        assert_cli_success(cli("detect", "in.jsonl", "--out", name, "--model", TONE_MODEL))
    rows = pyarrow.parquet.read_table("out.parquet").to_pylist()
    assert [(row["age"], len(row["spans"])) for row in rows] == [(30, 3), (41, 1)]
    assert fpdetect.evaluate("out.jsonl", "out.parquet").f1 == 1


@pytest.mark.cluster
@pytest.mark.posix
def test_dask_run_survives_a_killed_worker(corpus, expected_records, tmp_path):
    import distributed

    killed_pids = []
    with distributed.LocalCluster(n_workers=2, **CLUSTER_OPTIONS) as cluster:

        def kill_first_worker(result):
            if not killed_pids:
                killed_pids.append(cluster.workers[0].pid)
                os.kill(killed_pids[0], signal.SIGKILL)

        summary = fpdetect.detect(
            corpus,
            tmp_path / "out.jsonl",
            model=TONE_MODEL,
            scheduler=cluster.scheduler_address,
            on_result=kill_first_worker,
        )
    assert killed_pids
    assert not summary.errors
    assert read_jsonl(tmp_path / "out.jsonl") == expected_records


@pytest.mark.cluster
def test_dask_node_without_fpdetect_is_reported_at_the_start(corpus, cli, monkeypatch):
    import distributed

    def hide_fpdetect():
        sys.modules["fpdetect"] = None

    with distributed.LocalCluster(n_workers=1, **CLUSTER_OPTIONS) as cluster:
        command = [
            "detect",
            corpus,
            "--model",
            TONE_MODEL,
            "--scheduler",
            cluster.scheduler_address,
        ]
        with cluster.get_client() as client:
            client.run(hide_fpdetect)
        assert_cli_error(cli(*command), "the worker tcp://127.0.0.1", "lacks fpdetect")
        monkeypatch.setattr(executors, "_VERSION_ATTRIBUTE", "absent_package:__version__")
        assert_cli_error(cli(*command), "the scheduler lacks fpdetect")
