"""Loading or compiling the kernels that a service will need, so that its first real work is not slow."""

from zoey import sizes
from zoey.memory.sparse import Layout, SparseMap
from zoey.organism.model import Organism


def warm_up_learning() -> None:
    Organism(sizes.SMALLEST).train([[0]], threads=1)
    SparseMap(Layout.within(sizes.SMALLEST)).age(0, 1 << 16, 0)


def warm_up_reading() -> None:
    model = Organism(sizes.SMALLEST)
    model.eval(["a b " * 2000], threads=1)
    model.generate("a", max_tokens=1)
