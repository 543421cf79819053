"""A model file in transit: in pieces, with a few unacknowledged at a time."""

import asyncio
import os
import tempfile
from typing import BinaryIO

from zoey.wire.link import Link
from zoey.wire.messages import PIECE_BYTES, Credit, Measure, Piece, Refused, Snapshot

_CREDIT = 8  # pieces


def scratch_file() -> BinaryIO:
    """A file with no name, in memory where the system can do that. It goes when it is closed and unmapped."""
    return os.fdopen(os.memfd_create("snapshot"), "w+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()


async def send_snapshot(link: Link, file: BinaryIO, measure: Measure | None = None) -> None:
    """Several links may send the same file at once."""
    size = os.fstat(file.fileno()).st_size
    link.send(Snapshot(size, measure))
    offsets = range(0, size, PIECE_BYTES)
    for sent, offset in enumerate(offsets):
        if sent >= _CREDIT:
            await link.receive(Credit)
        link.send(Piece(await asyncio.to_thread(os.pread, file.fileno(), PIECE_BYTES, offset)))
    for _ in offsets[:_CREDIT]:
        await link.receive(Credit)


async def receive_pieces(link: Link, snapshot: Snapshot, file: BinaryIO) -> None:
    """Fill a file, and leave it at its start."""
    while file.tell() < snapshot.size:
        piece = await link.receive(Piece)
        if file.tell() + len(piece.data) > snapshot.size:
            raise Refused("oversized", "a snapshot is longer than it was said to be")
        await asyncio.to_thread(file.write, piece.data)
        link.send(Credit())
    file.seek(0)
