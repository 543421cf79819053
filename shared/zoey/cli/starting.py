"""`zoey up --model`: a model as a run's first checkpoint, or as its newest in another size."""

from pathlib import Path

from zoey.cli.output import say
from zoey.errors import OptionError
from zoey.organism import formats
from zoey.organism.state import State
from zoey.store import runs
from zoey.store.atomic import Writer
from zoey.store.permissions import OWNER_ALONE, make_private


def start_from(path: Path, run: Path) -> None:
    state = formats.load_newest(path)
    if not state.sparse:
        raise OptionError(f"{path} is the classic organism alone, and the services need a .zoey model")
    folder, digest, kept = run / runs.CHECKPOINTS, formats.digest(state).encode(), runs.checkpoints(run)
    has_taken = (folder / runs.STARTED).is_file() and (folder / runs.STARTED).read_bytes() == digest
    if not (kept or (folder / runs.LATEST).exists()):
        era = 0
    elif kept and (newest := runs.age_of(kept[0].name)) and _is_resized(state, formats.load_newest(run)):
        era = newest.era + 1
    elif has_taken:
        return say(f"the run in {run} has taken {path} before, and goes on from its own newest checkpoint")
    else:
        raise OptionError(
            f"{run} holds a run that did not begin with {path} as it is now, nor is that its newest checkpoint "
            "resized; to go on with that run leave --model out, and to start from the model choose another --dir"
        )
    make_private(folder)
    with Writer(folder / runs.LATEST, holder="checkpoint service"):
        with Writer(folder / runs.STARTED) as writer, writer.replacing(OWNER_ALONE) as file:
            file.write(digest)
        with Writer(folder / runs.Age(era, state.tokens_seen).name) as writer, writer.replacing(OWNER_ALONE) as file:
            formats.write(state, file)


def _is_resized(state: State, newest: State) -> bool:
    same = (
        (each.seed, each.origin, each.tokens_seen, each.ledger.spells, each.ledger.warehouses)
        for each in (state, newest)
    )
    return state.size != newest.size and next(same) == next(same)
