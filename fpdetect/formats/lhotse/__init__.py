"""lhotse manifests. Cuts are read and written; recordings and supervisions are read.

A cut is a clip. Each span is a supervision whose `custom` has a "label", and any other supervision
is speech. Supervision times count from the start of the cut, and word alignments from the start of
the recording, as lhotse defines them.
"""

from fpdetect.formats.lhotse.reading import LhotseReader, is_lhotse_record
from fpdetect.formats.lhotse.writing import dump_clips

__all__ = ["LhotseReader", "dump_clips", "is_lhotse_record"]
