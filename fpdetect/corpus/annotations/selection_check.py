"""The check that a selection fits the files that it was applied to."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from fpdetect.corpus.annotations.selection import TIER_OPTIONS, Selection, fold_text, match_tiers
from fpdetect.corpus.annotations.summary import Diagnostics, describe_tiers, format_names
from fpdetect.corpus.annotations.tier_roles import TierRoles, assign_tier_roles, get_tier_speaker
from fpdetect.errors import FpdetectError
from fpdetect.formats.document import Document, Tier, read_document


class SelectionCheck:
    """Collects what a selection matched in each file, to report what it matched in none.

    Args:
        selection: The user's options.
        source_name: The files or directories, for error messages.
    """

    def __init__(self, selection: Selection, source_name: str) -> None:
        self._selection = selection
        self._source_name = source_name
        self._paths: list[Path] = []
        self._matched_names: set[str] = set()
        self._utterance_speakers: dict[str, None] = {}
        self._is_ambiguous = False

    def add_document(self, path: Path, document: Document, roles: TierRoles) -> None:
        """Record the tiers that the selection matched in one file."""
        self._paths.append(path)
        self._is_ambiguous |= roles.events is None
        self._utterance_speakers |= dict.fromkeys(map(get_tier_speaker, roles.utterances))
        for option in TIER_OPTIONS:
            for name in getattr(self._selection, option):
                if match_tiers(document.tiers, [name]):
                    self._matched_names.add(name)

    def check_tiers(self, diagnostics: Diagnostics) -> None:
        """Check the tier options, and add a warning for each name that matches no file.

        Raises:
            FpdetectError: The tier of the events is ambiguous, or an option matches no file.
        """
        if not self._paths:
            return
        if self._is_ambiguous:
            raise self._build_error("choose the tier of the events with `tiers`")
        for option in TIER_OPTIONS:
            names = getattr(self._selection, option)
            unmatched = [name for name in names if name not in self._matched_names]
            if names and len(unmatched) == len(names):
                raise self._build_error(f"no file has the tier {' or '.join(map(repr, names))}")
            diagnostics.messages += [f"no file has the tier {name!r}" for name in unmatched]
        if self._utterance_speakers:
            speakers = format_names(list(self._utterance_speakers))
            diagnostics.choices.append(f"speakers of the utterance tiers: {speakers}")

    def check_labels(self, texts: Iterable[str], diagnostics: Diagnostics) -> None:
        """Check `labels` against the `texts` taken as events, and warn about unused ones.

        Raises:
            FpdetectError: No annotation has any of the labels.
        """
        labels = self._selection.labels
        # fpdetect's own annotations, such as "filled_pause:um", match by their parts.
        used = {fold_text(part) for text in texts for part in (text, *text.split(":"))}
        if labels and not used:
            cause = f"no file has the label {' or '.join(map(repr, labels))}"
            raise self._build_error(cause, only_events=bool(self._selection.tiers))
        for text in self._selection.label_map:
            if text not in used:
                diagnostics.messages.append(f"no file has the label {text!r}")

    def _build_error(self, cause: str, only_events: bool = False) -> FpdetectError:
        tiers = describe_tiers(self._iterate_tiers(only_events))
        return FpdetectError(f"{self._source_name}: {cause}. The tiers are: {tiers}")

    def _iterate_tiers(self, only_events: bool) -> Iterator[Tier]:
        """Read the files again, since only an error needs the texts of every tier."""
        for path in self._paths:
            document = read_document(path, self._selection.encoding)
            events = assign_tier_roles(document, self._selection).events or ()
            yield from events if only_events else document.tiers
