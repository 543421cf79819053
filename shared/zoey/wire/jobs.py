"""Cleanup calls into messages, and back again."""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from zoey.arrays import U8
from zoey.errors import ZoeyError
from zoey.memory.cleanup import BINS, Cleanup, Recall
from zoey.vsa import DIMENSIONS
from zoey.wire.messages import Job, Refused, Result

PACKED = DIMENSIONS // 5


def make_job(queries: U8, top: int, tokens: ArrayLike, histogram: bool) -> Job:
    wanted = np.asarray(tokens, "<i4")
    return Job(queries.tobytes(), top, np.broadcast_to(wanted, (len(queries), wanted.shape[-1])).tobytes(), histogram)


def count_queries(job: Job) -> int:
    return len(job.queries) // PACKED


def answer(jobs: list[Job], cleanup: Cleanup) -> list[Result]:
    """Jobs in a row that ask alike go to the back end as one."""
    if any(len(job.queries) % PACKED or len(job.tokens) % (4 * count_queries(job)) for job in jobs):
        raise Refused("garbage", "a job's arrays do not have whole rows")
    results = []
    for (top, wanted, histogram), group in itertools.groupby(jobs, _form):
        alike = list(group)
        queries = np.frombuffer(b"".join(job.queries for job in alike), np.uint8).reshape(-1, PACKED)
        tokens = np.frombuffer(b"".join(job.tokens for job in alike), "<i4").reshape(len(queries), wanted)
        try:
            recall = cleanup(queries, top, tokens, histogram)
        except ZoeyError as error:
            raise Refused("garbage", str(error)) from None
        ends = np.cumsum([count_queries(job) for job in alike])[:-1]
        columns = [np.split(array, ends) for array in recall if array is not None]
        results += [Result(*(part.tobytes() for part in parts)) for parts in zip(*columns, strict=True)]
    return results


def _form(job: Job) -> tuple[int, int, bool]:
    return job.top, len(job.tokens) // 4 // count_queries(job), job.histogram


def read_result(job: Job, result: Result, rows: int) -> Recall:
    """`rows` is the length of the item memory."""
    count = count_queries(job)
    try:
        ids, dots = (np.frombuffer(data, "<i4").reshape(count, job.top) for data in (result.ids, result.dots))
        given = np.frombuffer(result.given, "<i4").reshape(count, len(job.tokens) // 4 // count)
        if any(((each < -DIMENSIONS) | (each > DIMENSIONS)).any() for each in (dots, given)):
            raise ValueError("a dot is out of range")
        if not job.histogram:
            return Recall(ids, dots, given, None, np.frombuffer(result.summary, "<f8").reshape(count))
        histogram = np.frombuffer(result.summary, "<i4").reshape(count, BINS)
        if histogram.min() < 0 or (histogram.sum(axis=1) != rows).any():
            raise ValueError("a histogram does not count every row once")
        return Recall(ids, dots, given, histogram, None)
    except ValueError as error:
        raise Refused("garbage", f"a result does not fit its job: {error}") from None
