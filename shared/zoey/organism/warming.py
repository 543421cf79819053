"""Loading or compiling the kernels that a service will need, so that its first real work is not slow."""

import numpy as np

from zoey import sizes
from zoey.organism.model import Organism
from zoey.organism.state import State
from zoey.sparse.schedule import Lesson
from zoey.text.soft import Soft


def warm_up_learning() -> None:
    Organism(sizes.SMALLEST).train([[0]], threads=1)
    sparse = State.new(sizes.SMALLEST, 0, {}).sparse
    assert sparse
    sparse.learn(np.zeros(2, np.uint32), 0, Lesson(trial=0), Soft.of({0: [(1, 0.5)]}))()
    sparse.age(0, 1 << 16, 0)


def warm_up_reading() -> None:
    model = Organism(sizes.SMALLEST)
    model.eval(["a b " * 2000], threads=1)
    model.context("a").probability(0)
    model.generate("a", max_tokens=1)


def warm_up_drafting(model: Organism) -> None:
    """With a drafter from which the model learns nothing."""
    drafter = Organism._of(model._state).drafter([0])
    drafter.accept([1])
    drafter.propose()
