"""Rolling back and forgetting. Each makes a new era's first checkpoint, and has happened once that has its name."""

import numpy as np

from zoey.errors import ModelError
from zoey.organism import formats, merging
from zoey.organism.state import State
from zoey.resuming.ledger import Ledger, ledger_room
from zoey.store.runs import Age
from zoey.wire.messages import Forget, Gap
from zoey_checkpoint.journal import Era
from zoey_checkpoint.store import Store, Stored

_START = (0, 0, 0)
_REMEMBERED = 8  # requests to forget, of which each teacher may be repeating one


class Declined(ModelError):
    """It cannot be done, and nothing has changed."""


def roll_back(store: Store, target: Stored, size: int | None) -> None:
    """The model is the target's and the ledger the newest's, so what lies between counts as read."""
    newest, journal = store.kept[0], store.journal
    state, ledger = _load(store, target), _load(store, newest).ledger
    reached = {number: max(place, target.warehouses.get(number, _START)) for number, place in ledger.warehouses.items()}
    gaps = [
        *journal.era(target.age).gaps,
        *(Gap(number, target.warehouses.get(number, _START), end) for number, end in reached.items()),
        *(each for each in journal.era(newest.age).gaps if each.end > reached.get(each.warehouse, _START)),
    ]
    left_files = _files(ledger) != _files(state.ledger)
    if target is not newest:
        ledger.warehouses, ledger.spells = target.warehouses | reached, state.ledger.spells
        state.ledger = ledger.within(ledger_room(state.size))
    _begin_era(store, state, size, Era(target.age, sorted({gap for gap in gaps if gap.start < gap.end}), left_files))


def is_begun(store: Store, request: Forget) -> bool:
    """Whether it was accepted before, and the newest checkpoint is clean. Then it is too late to decline."""
    return (request.warehouse, request.records) in store.journal.forgetting and not any(
        _holds(store, each, request) for each in store.kept[:1]
    )


def forget(store: Store, request: Forget) -> None:
    """Leave no checkpoint here that holds the records. After a crash, the same call does what is left."""
    holders, journal = [each for each in store.kept if _holds(store, each, request)], store.journal
    if not is_begun(store, request):
        if pinned := [each.name for each in holders if each.age in journal.pins]:
            raise Declined(f"the pinned checkpoint {pinned[0]} holds the text; unpin it first")
        newest_holds = bool(holders) and holders[0] == store.kept[0]
        base = _base(store, request, holders) if newest_holds else None
        journal.forgetting = [*journal.forgetting, (request.warehouse, request.records)][-_REMEMBERED:]
        store.write_journal()
        if base:
            state, parent = base
            _begin_era(store, state, store.kept[0].size, Era(parent, journal.era(store.newest).gaps))
    store.drop(holders)
    store.sweep()


def _holds(store: Store, stored: Stored, request: Forget) -> bool:
    """Whether a checkpoint has learnt any part of any of the records."""
    place = stored.warehouses.get(request.warehouse, _START)
    gaps = sorted(each for each in store.journal.era(stored.age).gaps if each.warehouse == request.warehouse)
    for record in request.records:
        learnt = record, 0, 0  # the first place in it that no gap covers
        for gap in gaps:
            learnt = gap.end if gap.start <= learnt < gap.end else learnt
        if learnt < min(place, (record + 1, 0, 0)):
            return True
    return False


def _base(store: Store, request: Forget, holders: list[Stored]) -> tuple[State, Age | None]:
    """The newest stage of this model from before the text, if all that it has learnt since can be learnt again."""
    newest, journal = _load(store, store.kept[0]), store.journal
    earlier = (each for each in store.kept if each not in holders and journal.descends(store.newest, each.age))
    if not (base := next(earlier, None)) and not journal.began_empty:
        raise Declined("no checkpoint from before the text is left, and the run did not begin here with an empty model")
    name, state = (base.name, _load(store, base)) if base else ("the run began", newest.emptied())
    eras = [journal.era(Age(era, 0)) for era in journal.line(store.newest) if not base or era > base.age.era]
    if any(era.left_files for era in eras):
        raise Declined(f"a rollback since {name} has left files behind, which a replay would learn; roll back further")
    if problem := _unreplayable(state.ledger, newest.ledger, request):
        raise Declined(f"what was learnt since {name} cannot be replayed: {problem}")
    return state, base.age if base else None


def _unreplayable(before: Ledger, now: Ledger, request: Forget) -> str:
    """Why the teachers could not send again all that was learnt between two ledgers, if so."""
    firsts = {extent.id: extent.first for extent in request.warehouses}
    for number, place in now.warehouses.items():
        if (start := before.warehouses.get(number, _START)) < place:
            if number not in firsts:
                return f"the teacher of the warehouse {number:016x} is not connected"
            if firsts[number] > start[0]:
                return f"the warehouse {number:016x} has dropped its records before {firsts[number]:,}, at its cap"
    heads = {text.head for key, text in now.texts.items() if key not in before.texts and text.lines}
    heads |= {begun.head for place, begun in now.begun.items() if before.begun.get(place) != begun}
    if heads - {0, *np.frombuffer(request.heads, "<u4", len(request.heads) // 4).tolist()}:
        return "some files are gone, or their teacher is not connected"
    listings = {key for key, listed in now.listed.items() if before.listed.get(key) != listed}
    if now.overflow and not listings <= {*request.listings}:
        return "the files have changed, and are too many for the model to tell whether all are still there"
    return ""


def _files(ledger: Ledger) -> object:
    """What a ledger knows of files, to be compared with another's."""
    return ledger.texts.keys(), ledger.begun, ledger.overflow and ledger.overflow.saved()


def _load(store: Store, stored: Stored) -> State:
    return formats.load(store.folder / stored.name)


def _begin_era(store: Store, state: State, size: int | None, era: Era) -> None:
    with store.receiving() as file:
        formats.write(merging.resized(state, size) if size and size != state.size else state, file)
    store.open_era(number := store.newest.era + 1, era, store.kept[0])
    store.keep(number)
