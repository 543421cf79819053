"""Learning a warehouse once: where a model goes on in it, and what its progress adds to the ledger."""

from zoey.errors import InputError
from zoey.inputs.warehouse import Extent
from zoey.resuming.ledger import WAREHOUSES, Change, Ledger
from zoey.text.chunks import Position
from zoey.text.codec import Tokenizer


def start_in(warehouse: Extent, ledger: Ledger, tokenizer: Tokenizer, from_first: bool = False) -> Position:
    """Raises InputError if the two do not go together."""
    if warehouse.tokenizer and not warehouse.tokenizer.matches(tokenizer.id):
        raise InputError(
            f"the warehouse has the ids of the tokenizer {warehouse.tokenizer}, and the model has {tokenizer.id}; "
            "use a model with the former, or move the warehouse away"
        )
    if from_first:
        return Position(warehouse.first)
    if warehouse.id not in ledger.warehouses and warehouse.id in ledger.dropped:
        raise InputError(
            f"cannot tell how much of this warehouse has been learnt: the model has read {WAREHOUSES} others "
            "since; learn it whole with zoey train --passes 1, or move it away"
        )
    position = Position(*ledger.warehouses.get(warehouse.id, (warehouse.first,)))
    if not warehouse.first <= position.file <= warehouse.end:
        raise InputError(
            f"the model needs record {position.file} next, but the warehouse holds {warehouse.first} up to "
            f"{warehouse.end}, which is a gap; restore a matching checkpoint or warehouse, or move the warehouse away "
            "to go on without it"
        )
    return position


def progress(warehouse: Extent, position: Position | None) -> Change:
    return Change(warehouses={warehouse.id: position} if position else {})
