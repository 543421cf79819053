"""`python -m zoey.precompile` compiles every kernel now, for an image or an install that will be read-only."""

from zoey.organism.model import Organism
from zoey.organism.warming import warm_up_drafting, warm_up_learning, warm_up_reading
from zoey.resuming import fingerprint

if __name__ == "__main__":
    warm_up_learning()
    warm_up_reading()
    warm_up_drafting(Organism())
    fingerprint.warm_up()
    classic = Organism(None)
    classic.train(["The kernels of the classic organism, on several threads."], threads=2)
    classic.generate("and its readout")
