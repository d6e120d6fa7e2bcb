"""Find filled pauses ("uh", "um", "eee") in speech, to the 20 ms frame.

Example:
    ```python
    import fpdetect

    detector = fpdetect.load()
    spans = detector("talk.mp3")
    ```
"""

from lazy_loader import attach_stub as _attach_stub

__version__ = "0.2.0"

# `__init__.pyi` lists the public names. Each is imported on first use, which keeps start-up fast.
_import_public_name, __dir__, _public_names = _attach_stub(__name__, __file__)

_REQUIRED_EXTRAS = {
    "FrameCollator": "train",
    "FrameFeatureExtractor": "train",
    "crossval": "train",
    "draw_rates": "phonetics",
    "formants": "phonetics",
    "load_dataset": "train",
    "load_metric": "train",
    "load_pretrained": "train",
    "register_auto_classes": "train",
    "train": "train",
    "transcribe": "train",
    "write_formants": "phonetics",
}

# `from fpdetect import *` must work with no extra installed.
__all__ = [name for name in _public_names if name not in _REQUIRED_EXTRAS]


def __getattr__(name: str) -> object:
    try:
        return _import_public_name(name)
    except ModuleNotFoundError as error:
        if name in _REQUIRED_EXTRAS:
            error.add_note(f"fpdetect.{name} needs the '{_REQUIRED_EXTRAS[name]}' extra")
        raise
