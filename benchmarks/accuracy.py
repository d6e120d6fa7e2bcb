"""One-to-one event scores of models: by set, by preset, under distortion, and false alarms.

Training uses the same kinds of distortion, but not these sounds or rooms: the noise comes from
sounds-test, and the impulse responses are measured ones, where training has only synthetic ones.
"""

from dataclasses import replace

import common
import numpy as np
import soundfile
import soxr
from common import SAMPLE_RATE
from scipy import signal

import fpdetect
from fpdetect import audio
from fpdetect.core.decoding import PRESETS

SETS = "earnings-test english-test fieldwork-dev earnings-dev bank-dev croatian-dev".split()
ROOMS = ("openair-rir-6.flac", "spatialaudio-rir-2.flac")
TABLES = ("sets", "distortions", "false-alarms")


def apply_telephone_band(samples, rng, data_directory):
    """Keep 300 to 3,400 Hz. The file is then written at 8 kHz in μ-law."""
    sections = signal.butter(4, (300, 3400), "bandpass", fs=SAMPLE_RATE, output="sos")
    return signal.sosfilt(sections, samples)


def add_noise(samples, rng, data_directory):
    """Add music, singing, animals and noise, each 10 dB under the speech."""
    sounds = fpdetect.read_manifest(data_directory / "sounds-test.jsonl")
    chunks = []
    while sum(map(len, chunks)) < len(samples):
        sound = audio.read(sounds[rng.integers(len(sounds))])
        chunks.append(sound / sound.std())
    return samples + np.concatenate(chunks)[: len(samples)] * samples.std() * 10 ** (-10 / 20)


def add_reverberation(samples, rng, data_directory):
    """Convolve with a measured impulse response, aligned on its direct sound."""
    response = audio.read(fpdetect.Clip(data_directory / "rooms" / rng.choice(ROOMS), channel=1))
    delay = abs(response).argmax()
    return signal.oaconvolve(samples, response)[delay : delay + len(samples)]


DISTORTIONS = {"telephone": apply_telephone_band, "noise": add_noise, "room": add_reverberation}


def read_set(args, name):
    """Return the clips of a manifest in the data directory."""
    return fpdetect.read_manifest(args.data / f"{name}.jsonl")


def write_distorted_set(args, name, distortion):
    """Return a set's clips, with their audio replaced by distorted copies in `args.work`."""
    directory = args.work / distortion / name
    directory.mkdir(parents=True, exist_ok=True)
    clips = []
    for index, clip in enumerate(read_set(args, name)):
        path = directory / f"{index}.wav"
        clips.append(replace(clip, audio=path))
        if path.exists():
            continue
        samples = DISTORTIONS[distortion](audio.read(clip), np.random.default_rng(index), args.data)
        samples = 0.7 * samples / abs(samples).max()
        if distortion == "telephone":
            soundfile.write(path, soxr.resample(samples, SAMPLE_RATE, 8000), 8000, "ULAW")
        else:
            soundfile.write(path, samples, SAMPLE_RATE)
    return clips


def score_sets(args, detector):
    """Return a row for each set and preset. The network runs once per set."""
    rows = [["set", "preset", "recall", "precision", "F1", "type accuracy"]]
    presets = [name for name in PRESETS if name == "balanced" or name in detector.settings.presets]
    for name in args.sets:
        clips = read_set(args, name)
        results = list(detector.results(clips))
        for preset in presets:
            decoding = detector.settings.get_preset(preset)
            predictions = [
                replace(result.clip, spans=tuple(detector.decode(result.frames, 0, decoding)))
                for result in results
            ]
            total = fpdetect.evaluate(clips, predictions).total
            values = [total.get(key) for key in ("recall", "precision", "f1", "type_accuracy")]
            rows.append([name, preset, *("" if v is None else f"{v:.3f}" for v in values)])
    return rows


def score_distortions(args, detector):
    """Return the F1 of each set in `args.distorted_sets` under each distortion."""
    rows = [["F1", *DISTORTIONS]]
    for name in args.distorted_sets:
        sets = (write_distorted_set(args, name, distortion) for distortion in DISTORTIONS)
        rows.append([name, *(f"{fpdetect.evaluate(s, model=detector).f1:.3f}" for s in sets)])
    return rows


def count_false_alarms(args, detector):
    """Return the detections in audio that has no filled pause."""
    rows = [["set", "minutes", "false alarms"]]
    for name in "read-test", "sounds-test":
        clips = read_set(args, name)
        count = sum(len(result.clip.spans) for result in detector.results(clips))
        rows.append([name, round(sum(clip.duration for clip in clips) / 60), count])
    return rows


def main():
    """Print the requested tables for each model."""
    parser = common.create_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["default", "large"])
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--distorted-sets", nargs="+", default=["croatian-dev", "english-test"])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--screen", type=float, help="as for `fpdetect detect`")
    args = common.parse_arguments(parser)
    functions = dict(zip(TABLES, (score_sets, score_distortions, count_false_alarms), strict=True))
    for model in args.models:
        detector = fpdetect.load(model, screen=args.screen)
        print(f"## {model}\n")
        for table in args.tables:
            common.print_table(functions[table](args, detector))


if __name__ == "__main__":
    main()
