"""Work on a whole corpus: scoring it, filtering it, and finding its percentiles."""

from zoey.corpus.jobs import Filtering, Scoring
from zoey.corpus.judge import Judge, percentiles
from zoey.corpus.outputs import run

__all__ = ["Filtering", "Judge", "Scoring", "percentiles", "run"]
