"""Loading a model of either kind."""

import contextlib
import os
from pathlib import Path

from zoey.inputs import downloads
from zoey.organism.model import Organism
from zoey.store.versions import starts_a_classifier
lazy from zoey.classifier.model import Classifier

type Model = Organism | Classifier


def load(name: str | os.PathLike[str]) -> Model:
    """A file, its URL, or a run's folder."""
    return downloads.loaded(name, lambda path: Classifier.load(path) if is_classifier(path) else Organism.load(path))


def is_classifier(path: Path) -> bool:
    with contextlib.suppress(OSError):  # loading it will say what is wrong
        if path.is_file():
            with path.open("rb") as file:
                return starts_a_classifier(file.read(64))
    return False
