"""Paths that the tests read."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
EXAMPLE = ROOT / "examples" / "library.flac"

# Hand-built ONNX models that detect the tones of `synthesize_audio`. See `build_tone_models.py`.
TONE_MODEL = ROOT / "tests" / "fixtures" / "tone"
TYPED_TONE_MODEL = ROOT / "tests" / "fixtures" / "tone-typed"
MULTILABEL_TONE_MODEL = ROOT / "tests" / "fixtures" / "tone-multilabel"
