"""Every message that travels over ZeroMQ, and the one codec. docs/wire.md describes the conversations."""

from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from zoey.hashes import Count
from zoey.inputs.warehouse import Extent
from zoey.resuming.ledger import Change, SavedLedger
from zoey.sizes import LARGEST, SMALLEST
from zoey.store.runs import Age
from zoey.text.codec import TokenizerId
from zoey.text.soft import MOST_ALTERNATIVES
from zoey.text.windows import BURST, HISTORY, WINDOW

VERSION = 2
MOST_BYTES = 16 << 20  # in a message
MOST_FILES = 1_000_000  # in a teacher's list
MOST_FORGOTTEN = 10_000  # records with one id
BATCH_WINDOWS = 16
PIECE_BYTES = 1 << 20
JOB_QUERIES = 512
MOST_ROWS = 64  # in a cleanup's top, and in its tokens
LONGEST_NAME = 200

Name = Annotated[str, Meta(max_length=LONGEST_NAME)]
type Place = tuple[Count, Count, Count]  # a Position
Cause = Literal["garbage", "oversized", "wrong_version", "unauthenticated", "out_of_turn", "bad_argument"]


class Refused(Exception):
    """A message that breaks the protocol. It is counted, and ends its link."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(f"{cause}: {detail}")
        self.cause = cause


class Message(msgspec.Struct, tag=True, frozen=True):
    pass


class Heartbeat(Message, frozen=True):
    leaving: bool = False  # the sender is shutting down


class Goodbye(Message, frozen=True):
    reason: str
    fault: bool = False  # the reason is something that an operator should see


class Offer(Message, frozen=True):
    """A link's first message. Its type says which conversation follows."""

    name: Name

    @property
    def role(self) -> str:
        return type(self).__name__.removesuffix("Offer").lower()


class FilesOffer(Offer, frozen=True):
    heads: Annotated[list[Count], Meta(min_length=1, max_length=MOST_FILES)]  # a hash of each file's first line
    demo: bool = False
    listing: Count = 0  # by which a ledger knows these files, as they are now


class WarehouseOffer(Offer, frozen=True):
    warehouse: Extent
    demo: bool = False
    forget: Annotated[list[Count], Meta(max_length=MOST_FORGOTTEN)] = []  # records. Then an Undone is all that follows.


class StoreOffer(Offer, frozen=True):
    demo: bool = False


class CleanerOffer(Offer, frozen=True):
    credit: Annotated[int, Meta(ge=1, le=16)]  # jobs that it will hold at once
    tokenizer: TokenizerId  # whose item memory it has


class ReaderOffer(Offer, frozen=True):
    pass


class Start(Message, frozen=True):
    position: Place
    tokens_seen: Count
    credit: Annotated[int, Meta(ge=1, le=16)]  # batches that may be unacknowledged
    tokenizer: TokenizerId  # the model's
    packed_tokenizer: bytes
    ledger: SavedLedger | None = None  # for a teacher of files, which works out what is left of them


SOFT = np.dtype([("place", "<u2"), ("token", "<u4"), ("probability", "<f4")])


class PackedWindow(msgspec.Struct, array_like=True, frozen=True):
    tokens: Annotated[bytes, Meta(min_length=4, max_length=4 * (HISTORY + WINDOW))]  # little-endian 32-bit ids
    start: Annotated[int, Meta(ge=0, le=HISTORY)]
    burst: Annotated[bytes, Meta(min_length=4, max_length=4 * BURST)]
    edge: Count
    following: Place | None
    alternatives: Annotated[
        list[tuple[Count, Count, Annotated[float, Meta(ge=0, le=1)]]], Meta(max_length=MOST_ALTERNATIVES * BURST)
    ]
    soft: Annotated[bytes, Meta(max_length=SOFT.itemsize * MOST_ALTERNATIVES * WINDOW)] = b""


class Entries(Message, frozen=True):
    """A part of the next batch's change, if that would not fit in one message."""

    change: Change


class Batch(Message, frozen=True):
    position: Place  # where its first window starts
    windows: Annotated[list[PackedWindow], Meta(max_length=BATCH_WINDOWS)]  # none, if the files hold nothing new
    change: Change | None = None  # to the ledger, once windows of files are learnt


class Learnt(Message, frozen=True):
    """Acknowledges the oldest batch, and returns its credit."""

    position: Place | None
    tokens_seen: Count


class Hurry(Message, frozen=True):
    """Asks for a checkpoint, and for decoders' snapshots, that hold all that has been learnt."""


class HeldOut(Message, frozen=True):
    """What to score at each checkpoint."""

    texts: list[str]
    given: bool  # by the operator, and not held back from a live teacher


class Writing(Message, frozen=True):
    busy: bool  # a live teacher is writing a reply


class Kept(Message, frozen=True):
    saved: Count  # the newest checkpoint's tokens_seen
    served: Count  # the least of that and every decoder's
    covered: Count  # the warehouse's records that both of the two newest checkpoints hold


class Claim(Message, frozen=True):
    trainer: Name  # random, and new at each start
    running: bool  # it already has a model
    era: Count = 0  # and these are that model's, for a store that has lost its disk
    lineage: Name = ""


class Gap(NamedTuple):
    """What a rollback has left behind of a warehouse, so that no replay learns it."""

    warehouse: Count
    start: Place
    end: Place


class Measure(msgspec.Struct, frozen=True, array_like=True):
    """A checkpoint's perplexity on held-out text."""

    age: Age
    perplexity: Annotated[float, Meta(ge=0)]
    text: Count  # a hash of it
    tokens: Count
    time: float


class Holdings(Message, frozen=True):
    """What the store holds. It answers a claim, and acknowledges a snapshot."""

    number: Count  # the trainer's
    tokens_seen: Count  # of the newest checkpoint, or 0 if there is none
    covered: dict[Count, Count]  # by warehouse
    restore: bool = False  # the newest checkpoint follows
    era: Count = 0
    lineage: Name = ""
    gaps: list[Gap] = []
    curve: list[Measure] = []


class Rollback(Message, frozen=True):
    """Begin a new era from a checkpoint: the newest, unless one is named."""

    name: Name
    tokens_seen: Count | None
    size: Annotated[int, Meta(ge=SMALLEST, le=LARGEST)] | None  # that the model must have


class Forget(Message, frozen=True):
    """Leave no checkpoint that holds these records. The rest is what the teachers can replay."""

    warehouse: Count
    records: Annotated[list[Count], Meta(min_length=1, max_length=MOST_FORGOTTEN)]
    warehouses: list[Extent]
    listings: list[Count]
    heads: bytes  # those of the teachers' files, each cut to 32 bits, little-endian


class Undone(Message, frozen=True):
    """Answers a Rollback or a Forget."""

    era: Count
    problem: str = ""
    verdict: Literal["done", "unknown checkpoint", "declined", "unfinished"] = "done"


class Replaced(Message, frozen=True):
    number: Count  # of the trainer that took this one's place


class Snapshot(Message, frozen=True):
    """A .zoey file follows, in pieces."""

    size: Annotated[int, Meta(ge=1, le=LARGEST)]
    measure: Measure | None = None


class Piece(Message, frozen=True):
    data: Annotated[bytes, Meta(min_length=1, max_length=PIECE_BYTES)]


class Credit(Message, frozen=True):
    """Acknowledges a piece."""


class Serving(Message, frozen=True):
    tokens_seen: Count


class Job(Message, frozen=True):
    queries: Annotated[bytes, Meta(min_length=200, max_length=200 * JOB_QUERIES)]  # five trits a byte
    top: Annotated[int, Meta(ge=0, le=MOST_ROWS)]
    tokens: Annotated[bytes, Meta(max_length=4 * MOST_ROWS * JOB_QUERIES)]  # little-endian 32-bit ids, a row a query
    histogram: bool


class Result(Message, frozen=True):
    """Answers the oldest job, with the arrays of a Recall, little-endian."""

    ids: bytes
    dots: bytes
    given: bytes
    summary: bytes  # 32-bit histograms, or 64-bit floats


type AnyMessage = (
    Heartbeat | Goodbye
    | FilesOffer | WarehouseOffer | Start | Entries | Batch | Learnt | Hurry | HeldOut | Writing | Kept
    | StoreOffer | Claim | Holdings | Replaced | Snapshot | Piece | Credit | Rollback | Forget | Undone
    | ReaderOffer | Serving | CleanerOffer | Job | Result
)  # fmt: skip

_ENVELOPE = msgspec.msgpack.Decoder(tuple[int, msgspec.Raw])
_MESSAGE = msgspec.msgpack.Decoder(AnyMessage)


def encode(message: Message) -> bytes:
    frame = msgspec.msgpack.encode((VERSION, message))
    if len(frame) > MOST_BYTES:  # ZeroMQ would cut the link, and tell nobody
        raise Refused("oversized", f"{type(message).__name__} would take {len(frame):,} bytes")
    return frame


def decode(frames: list[bytes]) -> Message:
    if len(frames) != 1:
        raise Refused("garbage", f"a message has one frame, not {len(frames)}")
    if len(frames[0]) > MOST_BYTES:
        raise Refused("oversized", f"{len(frames[0]):,} bytes, where the limit is {MOST_BYTES:,}")
    try:
        version, body = _ENVELOPE.decode(frames[0])
        if version != VERSION:
            raise Refused(
                "wrong_version", f"the protocol is version {VERSION}, not {version}; upgrade all services together"
            )
        return _MESSAGE.decode(body)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise Refused("garbage", str(error)[:200]) from None
