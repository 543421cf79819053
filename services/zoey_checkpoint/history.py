"""One model's older checkpoints, kept elsewhere and thinned to a bound."""

import math
from typing import BinaryIO

from zoey.errors import ModelError, OptionError
from zoey.store.runs import age_of
from zoey_checkpoint.backends import Backend


class History:
    def __init__(self, backend: Backend, keep: int) -> None:
        self._backend, self._keep = backend, keep
        self.get = backend.get

    def names(self) -> list[str]:
        """Of checkpoints alone, oldest first."""
        return sorted(
            (name for name in self._backend.names() if age_of(name) is not None), key=lambda n: age_of(n) or 0
        )

    def names_beside(self, name: str) -> list[str]:
        """`names`, if all are of this checkpoint's lineage, with which a name ends."""
        names = self.names()
        if foreign := [each for each in names if each.rpartition("-")[2] != name.rpartition("-")[2]]:
            raise OptionError(
                f"history holds another model's checkpoints, such as {foreign[-1]}; give this one its own"
            )
        return names

    def add(self, name: str, file: BinaryIO) -> None:
        names = self.names_beside(name)
        if names and (age_of(names[-1]) or 0) > (age_of(name) or 0):
            raise ModelError(f"history already holds {names[-1]}, which is further on; is it another model's?")
        if name not in names:
            self._backend.put(name, file)
            names.append(name)
        if unwanted := surplus(names, self._keep):
            self._backend.drop(unwanted)


def surplus(names: list[str], keep: int) -> list[str]:
    """Thin to `keep`: the first and the newest stay, and gaps grow with their distance from the newest."""
    kept = list(names)
    while len(kept) > keep:
        ages = [age_of(name) or 0 for name in kept]
        place = min(
            range(1, len(kept) - 1), key=lambda i: (ages[i + 1] - ages[i - 1]) / math.sqrt(ages[-1] - ages[i] + 1)
        )
        del kept[place]
    return [name for name in names if name not in kept]
