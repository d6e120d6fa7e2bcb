# The public names. `__init__.py` reads this file to import each one on first use.

from .analysis.events import event_rows as event_rows
from .analysis.formant_outputs import write_formants as write_formants
from .analysis.formants import formants as formants
from .analysis.rates import stats as stats
from .batch.api import add_tier as add_tier
from .batch.api import detect as detect
from .classification.classifier import load_classifier as load_classifier
from .core.decoding import Decoding as Decoding
from .core.types import Clip as Clip
from .core.types import Score as Score
from .core.types import Span as Span
from .corpus.annotations.preparation import prepare as prepare
from .corpus.annotations.selection import Selection as Selection
from .corpus.dataset_adapters import load_dataset as load_dataset
from .corpus.format_conversion import convert as convert
from .corpus.split_tables import split_by_table as split_by_table
from .corpus.splits import split as split
from .corpus.splits import write_split as write_split
from .editing.api import cut as cut
from .errors import FpdetectError as FpdetectError
from .evaluation.agreement import agree as agree
from .evaluation.api import evaluate as evaluate
from .evaluation.metric import load_metric as load_metric
from .formats.manifest import read_manifest as read_manifest
from .formats.manifest import write_manifest as write_manifest
from .inference.detector import Detector as Detector
from .inference.detector import load as load
from .models.collator import FrameCollator as FrameCollator
from .models.export import export as export
from .models.feature_extractor import FrameFeatureExtractor as FrameFeatureExtractor
from .models.pretrained import load_pretrained as load_pretrained
from .models.pretrained import register_auto_classes as register_auto_classes
from .models.publishing import push as push
from .plotting.rates import draw_rates as draw_rates
from .reviewing.decisions import apply_decisions as apply_decisions
from .reviewing.page import review as review
from .sampling import sample as sample
from .training.api import train as train
from .training.cross_validation import crossval as crossval
from .transcripts.api import insert as insert
from .transcripts.asr import transcribe as transcribe
from .tuning.api import tune as tune
from .tuning.fusion import fuse as fuse

__version__: str
