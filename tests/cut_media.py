"""Media files for the tests of `cut`: writing tiny ones, and reading them back."""

from fractions import Fraction

import av
import numpy as np

from fpdetect import Clip, Span

TIME_BASE = Fraction(1, 30_000)


def make_events(path, intervals, **fields):
    """Return the `events` argument for fillers at `intervals`."""
    return [Clip(path, tuple(Span(start, end) for start, end in intervals), fields=fields)]


def add_audio_track(container, codec, sample_rate, layout="mono"):
    stream = container.add_stream(codec, sample_rate, layout=layout)
    stream.codec_context.time_base = Fraction(1, sample_rate)
    return stream


def mux_samples(container, stream, samples, delay=0.0):
    """Encode mono float32 `samples`, which start `delay` seconds late, and flush the encoder."""
    sample_rate = stream.codec_context.sample_rate
    for offset in range(0, len(samples), 8192):
        frame = av.AudioFrame.from_ndarray(samples[None, offset : offset + 8192], "fltp", "mono")
        frame.sample_rate = sample_rate
        frame.time_base = Fraction(1, sample_rate)
        frame.pts = offset + round(delay * sample_rate)
        container.mux(stream.encode(frame))
    container.mux(stream.encode(None))


def add_video_track(container, frame_rate=25):
    stream = container.add_stream("libx264", frame_rate, {"preset": "ultrafast", "bf": "2"})
    encoder = stream.codec_context
    encoder.width = 16
    encoder.height = 16
    encoder.time_base = TIME_BASE
    encoder.thread_count = 1
    return stream


def mux_frames(container, stream, times, white_times=()):
    """Encode a frame at each of `times`, black unless it is in `white_times`, and flush."""
    white_times = set(white_times)
    for time in times:
        frame = av.VideoFrame.solid(16, 16, "white" if time in white_times else "black")
        frame.time_base = TIME_BASE
        frame.pts = round(time / TIME_BASE)
        container.mux(stream.encode(frame))
    container.mux(stream.encode(None))


def write_sync_video(path, frame_times, flash_times, *, frame_rate=25, codec="flac", delay=0.0):
    """Write a video with a white frame and a click at each of `flash_times`, and return `path`."""
    sample_rate = 8000
    noise = 0.001 * np.random.default_rng(0).standard_normal(sample_rate, dtype=np.float32)
    samples = np.resize(noise, round((frame_times[-1] + 0.04 - delay) * sample_rate))
    for time in flash_times:
        samples[round((time - delay) * sample_rate) :][:8] = 0.8
    with av.open(path, "w", container_options={"max_interleave_delta": "0"}) as container:
        video = add_video_track(container, frame_rate)
        audio = add_audio_track(container, codec, sample_rate)
        mux_frames(container, video, frame_times, flash_times)
        mux_samples(container, audio, samples, delay)
    return path


def read_frames(path):
    """Return the time of each video frame, and whether it is white."""
    with av.open(path) as container:
        frames = [
            (frame.time, bytes(frame.planes[0])[0] > 128) for frame in container.decode(video=0)
        ]
    times, is_white = zip(*frames, strict=True)
    return np.array(times), np.array(is_white)


def read_click_times(path):
    """Return the timestamp at which each click of `write_sync_video` starts."""
    times = [-1.0]
    with av.open(path) as container:
        for frame in container.decode(audio=0):
            samples = frame.to_ndarray()[0]
            scale = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
            time = frame.time + (samples > 0.4 * scale).argmax() / frame.sample_rate
            if samples.max() > 0.4 * scale and time > times[-1] + 0.1:
                times.append(time)
    return np.array(times[1:])


def read_packets(path, stream_type):
    """Return the time, duration and bytes of each packet of the first stream of a type."""
    with av.open(path) as container:
        stream = getattr(container.streams, stream_type)[0]
        tick_seconds = float(stream.time_base)
        return [
            ((packet.pts or 0) * tick_seconds, (packet.duration or 0) * tick_seconds, bytes(packet))
            for packet in container.demux(stream)
            if packet.size
        ]
