"""Cleanup on the decoders. A job whose decoder is lost goes to another, or is done in process."""

import asyncio
import concurrent.futures
import time
from collections import deque
from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from zoey.arrays import U8
from zoey.memory import CpuCleanup, Recall
from zoey.memory.items import row_count
from zoey.text.codec import Tokenizer
from zoey.wire.jobs import make_job, read_result
from zoey.wire.link import Link, LinkLost, Node
from zoey.wire.messages import CleanerOffer, Job, Result

_JOB_SECONDS = 30.0  # a decoder that beats but does not answer is dropped after this


class NoDecoder(Exception):
    pass


@dataclass
class _Sent:
    job: Job
    time: float = field(default_factory=time.monotonic)
    recall: Recall | None = None


class Decoders:
    def __init__(self, node: Node, tokenizer: Tokenizer) -> None:
        self._node, self._loop, self._tokenizer = node, asyncio.get_running_loop(), tokenizer
        self._local = CpuCleanup(1, tokenizer)
        self._links: dict[Link, tuple[int, deque[_Sent]]] = {}  # -> its credit, and its unanswered jobs

    def __len__(self) -> int:
        return len(self._links)

    @property
    def lagging(self) -> bool:
        return bool(self._links) and all(jobs for _, jobs in self._links.values())

    @property
    def metric_room(self) -> int:
        """How many metric jobs the decoders take at once."""
        return sum(max(credit - 1, 1) for credit, _ in self._links.values())

    async def converse(self, link: Link, offer: CleanerOffer) -> None:
        if not offer.tokenizer.matches(self._tokenizer.id):  # it will offer again once it has a snapshot
            return link.end(f"the decoder has the tokenizer {offer.tokenizer}, and the model has {self._tokenizer.id}")
        jobs: deque[_Sent] = deque()
        self._links[link] = offer.credit, jobs
        try:
            while True:
                await link.until(lambda: jobs)
                if not await link.until(lambda: link.waiting, jobs[0].time + _JOB_SECONDS - time.monotonic()):
                    return link.end(f"a job went unanswered for {_JOB_SECONDS:g} s", fault=True)
                jobs[0].recall = read_result(jobs[0].job, await link.receive(Result), row_count(self._tokenizer))
                jobs.popleft()
                self._node.notify()
        finally:
            del self._links[link]

    def cleanup(self, queries: U8, top: int = 8, tokens: ArrayLike = (), histogram: bool = False) -> Recall:
        """For the classic step's thread. The same integers come back from wherever it runs."""
        try:
            return self._submit(make_job(queries, top, tokens, histogram), urgent=True).result()
        except NoDecoder:
            return self._local(queries, top, tokens, histogram)

    def metric_cleanup(self, queries: U8, top: int = 8, tokens: ArrayLike = (), histogram: bool = False) -> Recall:
        """For metrics' threads. It leaves each decoder a credit for the classic step, and never runs in process."""
        return self._submit(make_job(queries, top, tokens, histogram), urgent=False).result()

    def _submit(self, job: Job, urgent: bool) -> concurrent.futures.Future[Recall]:
        return asyncio.run_coroutine_threadsafe(self._run(job, urgent), self._loop)

    async def _run(self, job: Job, urgent: bool) -> Recall:
        def free() -> list[Link]:
            spare = 0 if urgent else 1
            return [
                link
                for link, (credit, jobs) in self._links.items()
                if link.alive and len(jobs) < max(credit - spare, 1)
            ]

        while True:
            await self._node.until(lambda: free() or not self._links)
            if not self._links:
                raise NoDecoder
            link = min(free(), key=lambda link: len(self._links[link][1]))
            self._links[link] = self._links.pop(link)  # to the back, so that idle decoders take turns
            if recall := await self._ask(link, _Sent(job)):
                return recall

    async def _ask(self, link: Link, sent: _Sent) -> Recall | None:
        try:
            link.send(sent.job)
            self._links[link][1].append(sent)
            self._node.notify()
            await link.until(lambda: sent.recall)
        except LinkLost:
            return None
        return sent.recall
