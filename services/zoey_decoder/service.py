"""The decoder. It keeps nothing of its own, so replicas can come and go."""

import asyncio
import contextlib
import logging
import queue
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np

from zoey import defaults, memory
from zoey.errors import OptionError
from zoey.memory import CpuCleanup
from zoey.memory.backends import open_cleanup
from zoey.organism.model import Organism
from zoey.organism.warming import warm_up_reading
from zoey.parallel import thread_count
from zoey.settings import DECODER, Settings
from zoey.sizes import parse_size
from zoey.text.builtin import GPT2
from zoey.text.codec import Tokenizer
from zoey.v1 import control_pb2 as pb
from zoey.wire import jobs
from zoey.wire.calls import MOST_LONG_CALLS, Call, CallError, bounded, checked_text, long_call
from zoey.wire.dial import Dialer
from zoey.wire.link import TICK, Link
from zoey.wire.messages import MOST_ROWS, CleanerOffer, Job, ReaderOffer, Serving, Snapshot
from zoey.wire.service import Service
from zoey.wire.snapshots import receive_pieces, scratch_file
from zoey_decoder import tokens

log = logging.getLogger("zoey")

MOST_TOP = 1000
MOST_QUERIES = 4096
_CREDIT, _GPU_CREDIT = 3, 16  # jobs
_SLICE, _GPU_SLICE = 64, 512  # queries of a call that are cleaned up at once
_LONG_TEXT = 1 << 16  # characters, above which a call counts as heavy


class Decoder(Service):
    NAME, GRPC_NAME, OPTIONS = "decoder", "Decoder", DECODER
    HAS_REPLICAS = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._cleanup: memory.Cleanup = CpuCleanup()  # until the device is checked
        self._device, self._tokenizer = "", GPT2.id  # whose item memory that has
        self._model: Organism | None = None
        self._jobs = self._queries = 0
        self._turns = threading.Semaphore(thread_count(settings.threads))  # for heavy calls; see _turn
        self._writers = ThreadPoolExecutor(MOST_LONG_CALLS)
        self._cleaner = Dialer(self.node, settings.trainer, "cleaner", self._clean)
        self._reader = Dialer(self.node, settings.trainer, "reader", self._read)

    @property
    def ready(self) -> bool:
        return self._model is not None

    @property
    def _on_gpu(self) -> bool:
        return not isinstance(self._cleanup, CpuCleanup)

    async def work(self) -> None:
        await self.unless_stopped(asyncio.to_thread(self._warm_up))
        self.spawn(self._cleaner.run())
        self.spawn(self._reader.run())
        await self.node.until(lambda: self.node.stopping)

    def _warm_up(self) -> None:
        self._cleanup, self._device = self._open_cleanup(GPT2)
        warm_up_reading()

    def _open_cleanup(self, tokenizer: Tokenizer) -> tuple[memory.Cleanup, str]:
        settings, budget = self.settings, parse_size(self.settings.gpu_memory, 1 << 20, 1 << 40)
        cleanup, device = open_cleanup(settings.device, thread_count(settings.threads), budget, tokenizer)
        log.info("cleanup for %s runs on %s", tokenizer.id.name, device)
        cleanup(np.zeros((2, jobs.PACKED), np.uint8))
        return cleanup, device

    async def _adopt(self, tokenizer: Tokenizer) -> None:
        """Change to another model's item memory, and have the trainer hear of it."""
        await asyncio.to_thread(tokenizer.encode, "")  # which loads it
        if not tokenizer.id.matches(self._tokenizer):
            self._cleanup, self._device = await asyncio.to_thread(self._open_cleanup, tokenizer)
            self._tokenizer = tokenizer.id
            if self._cleaner.link:
                self._cleaner.link.end("the model has another tokenizer now")

    async def _clean(self, link: Link) -> None:
        link.send(CleanerOffer(self.name, _GPU_CREDIT if self._on_gpu else _CREDIT, self._tokenizer))
        while True:
            batch = [await link.receive(Job)]
            while link.waiting and self._on_gpu:  # a GPU does many about as fast as one
                batch.append(await link.receive(Job))
            for result in await asyncio.to_thread(jobs.answer, batch, self._cleanup):
                link.send(result)
            self._cleaner.recovered()
            self._jobs, self._queries = self._jobs + len(batch), self._queries + sum(map(jobs.count_queries, batch))

    async def _read(self, link: Link) -> None:
        link.send(ReaderOffer(self.name))
        while True:
            with scratch_file() as file:
                await receive_pieces(link, await link.receive(Snapshot), file)
                model = await asyncio.to_thread(Organism.load, file)
            await self._adopt(model.tokenizer)
            self._model = model
            self._reader.recovered()
            self.node.notify()
            link.send(Serving(self._model.tokens_seen))

    def status(self) -> pb.DecoderStatusResponse:
        return pb.DecoderStatusResponse(
            connected=self._reader.connected and self._cleaner.connected,
            ready=self.ready,
            tokens_seen=self._model.tokens_seen if self._model else 0,
            device=self._device,
            jobs=self._jobs,
            queries=self._queries,
        )

    def faults(self) -> dict[str, str]:
        return {
            "no_trainer": self._reader.absence if self._device else "",
            "snapshot": self._reader.problem,
            "cleanup": self._cleaner.problem,
        }

    def Predict(self, request: pb.PredictRequest, call: Call) -> pb.PredictResponse:
        top, model = bounded(request, "top", defaults.TOP, 1, MOST_TOP), self._latest()
        with self._text(request, call) as text:
            likeliest = model.predict(text, top)
        return pb.PredictResponse(predictions=tokens.listed(likeliest), tokens_seen=model.tokens_seen)

    def Generate(self, request: pb.GenerateRequest, call: Call) -> pb.GenerateResponse:
        whole, texts = pb.GenerateResponse(), list[str]()

        def join(piece: pb.GenerateResponse) -> None:
            whole.MergeFrom(piece)
            texts.append(piece.text)

        with self._text(request, call):
            tokens.generate(self._latest(), request, call, join)
        whole.text = "".join(texts)
        return whole

    def GenerateStream(self, request: pb.GenerateRequest, call: Call) -> Iterator[pb.GenerateResponse]:
        """It is written on a thread of its own, so a slow reader holds up no other call."""
        pieces = queue.SimpleQueue[pb.GenerateResponse | None]()

        def write() -> None:
            with self._text(request, call):
                tokens.generate(self._latest(), request, call, pieces.put)

        writing = self._writers.submit(write)
        writing.add_done_callback(lambda _: pieces.put(None))
        yield from iter(pieces.get, None)
        writing.result()

    def Score(self, request: pb.ScoreRequest, call: Call) -> pb.ScoreResponse:
        model = self._latest()
        with self._text(request, call) as text:
            by_token = tokens.scored(model, request, call) if request.HasField("logprobs") else []
            score = model.eval([text], probe=request.probe, threads=1)
        return pb.ScoreResponse(
            tokens=score.tokens,
            perplexity=score.perplexity,
            bits_per_byte=score.bits_per_byte,
            tokens_seen=model.tokens_seen,
            by_token=by_token,
        )

    def Cleanup(self, request: pb.CleanupRequest, call: Call) -> pb.CleanupResponse:
        if not 1 <= len(request.queries) <= MOST_QUERIES or any(len(query) != jobs.PACKED for query in request.queries):
            raise OptionError(f"queries must be 1 to {MOST_QUERIES} vectors, each 1000 trits in {jobs.PACKED} bytes")
        if len(request.tokens) > MOST_ROWS:
            raise OptionError(f"tokens may list {MOST_ROWS} rows")
        queries = np.frombuffer(b"".join(request.queries), np.uint8).reshape(-1, jobs.PACKED)
        top, step = bounded(request, "top", 8, 0, MOST_ROWS), _GPU_SLICE if self._on_gpu else _SLICE
        reply = pb.CleanupResponse()
        with self._turn(call):
            for start in range(0, len(queries), step):
                call.check()
                recall = self._cleanup(queries[start : start + step], top, list(request.tokens))
                columns = (np.asarray(each).tolist() for each in (*recall[:3], recall.log_sum_exp))
                for ids, dots, given, log_sum_exp in zip(*columns, strict=True):
                    reply.recalls.add(ids=ids, dots=dots, given=given, log_sum_exp=log_sum_exp)
        return reply

    @contextlib.contextmanager
    def _text(self, request: pb.PredictRequest | pb.GenerateRequest | pb.ScoreRequest, call: Call) -> Iterator[str]:
        text = checked_text(request.text)
        with self._turn(call) if len(text) > _LONG_TEXT else contextlib.nullcontext():
            yield text

    @contextlib.contextmanager
    def _turn(self, call: Call) -> Iterator[None]:
        """Heavy calls wait for one another, so memory does not grow with their number. Light ones pass them."""
        with long_call():
            while not self._turns.acquire(timeout=TICK):
                call.check()
            try:
                call.check()
                yield
            finally:
                self._turns.release()

    def _latest(self) -> Organism:
        if self._model is None:
            raise CallError(grpc.StatusCode.UNAVAILABLE, "no snapshot has come from the trainer yet; try again soon")
        return self._model
