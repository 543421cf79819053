"""Zoey: a vector-symbolic language model that learns from an endless stream into a file that never grows."""

# Lazy, so that `zoey --help` does not wait for NumPy and numba.
lazy from zoey import memory, swarm, trinity, vsa
lazy from zoey.classic import StepReport
lazy from zoey.classifier.model import Classifier
lazy from zoey.classifier.results import Accuracy, Classified, ClassifierInfo, Learnt, Reasons
lazy from zoey.config import Config
lazy from zoey.drafting.drafter import Draft, Drafter
lazy from zoey.errors import InputError, ModelError, OptionError, ZoeyError
lazy from zoey.inputs.files import Files
lazy from zoey.models import load
lazy from zoey.organism.context import Context
lazy from zoey.organism.explanation import Explained
lazy from zoey.organism.model import Info, Organism
lazy from zoey.organism.prediction import Prediction
lazy from zoey.organism.scoring import Evaluation, Score
lazy from zoey.organism.training import Progress
lazy from zoey.text.codec import Tokenizer
lazy from zoey.text.continuation import Completion

__all__ = [
    "Accuracy",
    "Classified",
    "Classifier",
    "ClassifierInfo",
    "Completion",
    "Config",
    "Context",
    "Draft",
    "Drafter",
    "Evaluation",
    "Explained",
    "Files",
    "Info",
    "InputError",
    "Learnt",
    "ModelError",
    "OptionError",
    "Organism",
    "Prediction",
    "Progress",
    "Reasons",
    "Score",
    "StepReport",
    "Tokenizer",
    "ZoeyError",
    "load",
    "memory",
    "swarm",
    "trinity",
    "vsa",
]
