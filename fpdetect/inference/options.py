"""The options of a detector, as one typed object."""

from dataclasses import dataclass, fields, replace
from typing import TypedDict

from fpdetect.checkpoints.settings import Settings
from fpdetect.core.decoding import Decoding


class DetectorKeywords(TypedDict, total=False):
    """The fields of `DetectorOptions`, for public functions that take them as keywords."""

    preset: str | None
    threshold: float | None
    min_duration: float | None
    max_gap: float | None
    drop_edges: bool | None
    screen: float | None
    device: str
    jobs: int | None


@dataclass(frozen=True, kw_only=True)
class DetectorOptions:
    """How to run a model. A setting that is None is the model's own.

    Attributes:
        preset: "precision", "balanced" or "recall": decoding settings stored with the model. The
            four settings below override it.
        threshold: A frame belongs to an event if its probability is above this.
        min_duration: Events shorter than this many seconds are dropped.
        max_gap: Events that are at most this many seconds apart are merged.
        drop_edges: Drop events that touch the first or last frame.
        screen: Run the model only where a cheaper one's probability exceeds this; 0 is off.
        device: "auto", "cpu", "cuda" or "mps".
        jobs: The number of cores to use; None is all of them.
    """

    preset: str | None = None
    threshold: float | None = None
    min_duration: float | None = None
    max_gap: float | None = None
    drop_edges: bool | None = None
    screen: float | None = None
    device: str = "auto"
    jobs: int | None = None

    def override_settings(self, settings: Settings) -> Settings:
        """Return a model's `settings` with these options applied.

        Raises:
            FpdetectError: A value is out of range, or the model lacks the preset.
        """
        values = {field.name: getattr(self, field.name) for field in fields(Decoding)}
        overrides = {name: value for name, value in values.items() if value is not None}
        return replace(
            settings,
            decoding=replace(settings.get_preset(self.preset), **overrides),
            screen=settings.screen if self.screen is None else self.screen,
        )
