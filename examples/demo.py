"""A Gradio app: upload or record speech, see and play its filled pauses, and get the ELAN file.

    pip install "fpdetect[demo]"
    python examples/demo.py

For a Space, commit this file as app.py, with a requirements.txt that installs fpdetect. The
environment variable FPDETECT_MODEL selects another model.
"""

import html
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import gradio as gr
import numpy as np

import fpdetect
from fpdetect import audio
from fpdetect.formats import eaf
from fpdetect.formats.annotation_files import describe_recording
from fpdetect.formats.clip_tiers import create_event_tiers

SAMPLE_RATE = 16_000
CONTEXT_SECONDS = 0.5
PLOT_COLUMNS = 1000
CACHE_SECONDS = 3600  # Uploads and results are deleted once they are this old.


def render_waveform(clip: fpdetect.Clip) -> str:
    """Return an SVG of the recording's amplitude, with a rectangle over each event."""
    amplitudes = np.sqrt(audio.compute_frame_levels(clip))
    peaks = [part.max(initial=0) for part in np.array_split(amplitudes, PLOT_COLUMNS)]
    if len(amplitudes) < PLOT_COLUMNS:
        peaks = list(amplitudes)
    scale = 45 / max([*peaks, 1e-6])
    times = np.linspace(0, clip.duration, len(peaks), endpoint=False)
    outline = [(time, 50 - scale * peak) for time, peak in zip(times, peaks, strict=True)]
    outline += [(time, 100 - height) for time, height in reversed(outline)]
    points = " ".join(f"{time:.3f},{height:.1f}" for time, height in outline)
    rectangles = "".join(
        f'<rect x="{span.start}" width="{span.duration}" height="100" fill="orange" opacity="0.5"/>'
        for span in clip.spans
    )
    return (
        f'<svg role="img" aria-label="Waveform with events" viewBox="0 0 {clip.duration} 100" '
        'preserveAspectRatio="none" style="width: 100%; height: 120px">'
        f'<polygon points="{points}" fill="steelblue"/>{rectangles}</svg>'
        f"<p>{len(clip.spans)} events in {clip.duration:.1f} s. Select a row to play it.</p>"
    )


def write_elan_file(clip: fpdetect.Clip, labels: tuple[str, ...], directory: Path) -> Path:
    """Write an ELAN file that finds the recording beside it, and has no path of this server."""
    recording = describe_recording([clip])
    tiers = create_event_tiers([clip], labels, recording.duration, "predictions")
    intended_path = clip.audio.with_suffix(".eaf")
    path = directory / intended_path.name
    path.write_bytes(eaf.create(intended_path, recording, tiers, absolute_link=False))
    return path


def build_app(model: str | Path | None = None) -> gr.Blocks:
    """Return the app, with `model` loaded."""
    detector = fpdetect.load(model)
    with gr.Blocks(
        title="fpdetect", analytics_enabled=False, delete_cache=(CACHE_SECONDS, CACHE_SECONDS)
    ) as app:
        gr.Markdown("# Find filled pauses\nUpload or record speech to find each *uh* and *um*.")
        # format=None passes the upload on unconverted, so no FFmpeg is needed.
        recording = gr.Audio(label="Recording", type="filepath", format=None, editable=False)
        waveform = gr.HTML()
        table = gr.Dataframe(headers=["start", "end", "label", "score"], interactive=False)
        player = gr.Audio(label="Selected event", autoplay=True, interactive=False, elem_id="event")
        download = gr.File(label="ELAN file", interactive=False)

        def detect_events(path: str | None) -> tuple:
            if path is None:
                return "", [], None, None
            (result,) = detector.run([fpdetect.Clip(Path(path))])
            if result.error or result.loss:
                message = str(result.error or result.loss).replace(path, "The recording")
                if result.error:
                    raise gr.Error(html.escape(message), print_exception=False)
                gr.Warning(html.escape(message))
            clip = result.clip
            rows = [
                [span.start, span.end, span.type or span.label, span.score] for span in clip.spans
            ]
            with tempfile.TemporaryDirectory() as directory:
                elan_path = write_elan_file(clip, detector.settings.labels, Path(directory))
                cached_path = download.move_resource_to_block_cache(elan_path)
            return render_waveform(clip), rows, None, cached_path

        def play_event(path: str, selection: gr.SelectData) -> tuple[int, np.ndarray]:
            start, end = selection.row_value[:2]
            clip = fpdetect.Clip(Path(path), start=max(start - CONTEXT_SECONDS, 0))
            samples = audio.read(replace(clip, end=end + CONTEXT_SECONDS))
            return SAMPLE_RATE, (samples.clip(-1, 1) * 32767).astype(np.int16)

        recording.change(detect_events, recording, [waveform, table, player, download])
        table.select(play_event, recording, player)
    return app


if __name__ == "__main__":
    build_app(os.environ.get("FPDETECT_MODEL")).launch()
