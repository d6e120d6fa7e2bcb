"""Print each filled pause as you speak.

    pip install sounddevice
    python examples/microphone.py

Stop it with Ctrl-C. `--device` takes a name or number from `python -m sounddevice`.
"""

import argparse

import sounddevice

import fpdetect

CHUNK_SECONDS = 0.04


def print_events(spans):
    """Print a line for each event."""
    for span in spans:
        print(
            f"{span.start:8.2f} s  {span.type or span.label}  ({span.duration:.2f} s)", flush=True
        )


def main():
    """Read the microphone until interrupted."""
    parser = argparse.ArgumentParser(description="Print each filled pause as you speak.")
    parser.add_argument("--device", help="the input device (default: the system's)")
    parser.add_argument("--model", help="a compact model (default: the bundled one)")
    args = parser.parse_args()
    device = int(args.device) if args.device and args.device.isdecimal() else args.device

    detector = fpdetect.load(args.model)
    with sounddevice.InputStream(device=device, channels=1, dtype="float32") as microphone:
        sampling_rate = int(microphone.samplerate)
        stream = detector.stream(sampling_rate)
        print("Listening. Stop with Ctrl-C.", flush=True)
        try:
            while True:
                samples, has_overflowed = microphone.read(round(CHUNK_SECONDS * sampling_rate))
                if has_overflowed:
                    print("Some audio was dropped, so later times are early.")
                print_events(stream.push(samples))
        except KeyboardInterrupt:
            print_events(stream.flush())


if __name__ == "__main__":
    main()
