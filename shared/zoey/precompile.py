"""`python -m zoey.precompile` compiles every kernel now, for an image or an install that will be read-only."""

from zoey.organism import Organism, warm_up

if __name__ == "__main__":
    warm_up(learning=True)
    warm_up(learning=False)
    classic = Organism(None)
    classic.train(["The kernels of the classic organism, on several threads."], threads=2)
    classic.generate("and its readout")
