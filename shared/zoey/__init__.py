"""Zoey: a vector-symbolic language model that learns from an endless stream into a file that never grows."""

import importlib
from typing import TYPE_CHECKING

from zoey.errors import InputError, ModelError, OptionError, ZoeyError

if TYPE_CHECKING:
    from zoey.classic import StepReport
    from zoey.config import Config
    from zoey.context import Context
    from zoey.explanation import Explained
    from zoey.organism import Info, Organism
    from zoey.prediction import Prediction
    from zoey.readout import Completion
    from zoey.scoring import Evaluation, Score
    from zoey.text.files import Files
    from zoey.training import Progress

__all__ = [
    "Completion",
    "Config",
    "Context",
    "Evaluation",
    "Explained",
    "Files",
    "Info",
    "InputError",
    "ModelError",
    "OptionError",
    "Organism",
    "Prediction",
    "Progress",
    "Score",
    "StepReport",
    "ZoeyError",
]

# Imported on first use, so that `zoey --help` does not wait for NumPy and numba.
_MODULES = {
    "Completion": "readout",
    "Config": "config",
    "Context": "context",
    "Evaluation": "scoring",
    "Explained": "explanation",
    "Files": "text.files",
    "Info": "organism",
    "Organism": "organism",
    "Prediction": "prediction",
    "Progress": "training",
    "Score": "scoring",
    "StepReport": "classic",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'zoey' has no attribute {name!r}")
        return getattr(importlib.import_module(f"zoey.{_MODULES[name]}"), name)
