"""One model's older checkpoints, kept elsewhere and thinned to a bound."""

import itertools
from collections.abc import Callable
from typing import BinaryIO

from zoey.errors import ModelError, OptionError
from zoey.store.runs import Age, age_of, lineage_of
from zoey_checkpoint.backends import Backend
from zoey_checkpoint.thinning import surplus

_GROWTH = 0.5  # a gap between checkpoints grows as the square root of its distance from the newest


class History:
    def __init__(self, backend: Backend, keep: int) -> None:
        self._backend, self._keep = backend, keep
        self.get = backend.get

    def ages(self, beside: str = "") -> dict[str, Age]:
        """Its checkpoints by name, oldest first. They must have the lineage of one that is to stand `beside` them."""
        found = sorted((age, name) for name in self._backend.names() if (age := age_of(name)))
        if foreign := [name for _, name in found if beside and lineage_of(name) != lineage_of(beside)]:
            raise OptionError(
                f"history holds another model's checkpoints, such as {foreign[-1]}; give this one its own"
            )
        return {name: age for age, name in found}

    def add(self, name: str, age: Age, file: BinaryIO) -> None:
        ages = self.ages(name)
        if further := [other for other in ages if ages[other] > age]:
            raise ModelError(f"history already holds {further[-1]}, which is further on; is it another run's?")
        if name not in ages:
            self._backend.put(name, file)
        if unwanted := thinned(ages | {name: age}, self._keep):
            self._backend.drop(unwanted)

    def obstacle(self) -> str:
        """Why a checkpoint could not be erased for good, if so."""
        return self._backend.obstacle([*self.ages()])

    def erase(self, is_clean: Callable[[Age], bool]) -> None:
        """Delete for good every checkpoint that is not clean."""
        self._backend.erase([name for name, age in self.ages().items() if not is_clean(age)])


def thinned(ages: dict[str, Age], keep: int) -> list[str]:
    """The names to drop. Distances are in tokens, learnt or rolled back."""
    steps = (abs(later.tokens_seen - earlier.tokens_seen) for earlier, later in itertools.pairwise(ages.values()))
    return [[*ages][index] for index in surplus([0, *itertools.accumulate(steps)], keep, _GROWTH)]
