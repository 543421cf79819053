"""Trinity: Zoey's small, character-level sibling, from Dmitrii Vasilev's specification."""

from zoey.trinity.model import Evaluation, Trinity
from zoey.trinity.repetition import Variety, variety
from zoey.trinity.training import Epoch, Plan, Report

__all__ = ["Epoch", "Evaluation", "Plan", "Report", "Trinity", "Variety", "variety"]
