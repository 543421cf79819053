"""The training loop: windows in, steps taken, and saves between them."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from zoey.classic import StepReport
from zoey.defaults import WORK_PER_SAVE
from zoey.interrupts import Interrupts
from zoey.organism.state import State
from zoey.organism.step import Learner
from zoey.resuming.sources import Source
from zoey.text.windows import Window

SAVE_STEPS = 100  # of the classic organism, as specified


@dataclass(frozen=True)
class Progress:
    """How far one call of `train` has come."""

    tokens: int  # learnt in this call
    tokens_seen: int  # learnt in the model's life
    seconds: float
    perplexity: float | None  # of recent windows, each scored before it was learnt
    fraction: float | None  # of the input, if its size is known
    skipped_files: int


class Watchers(NamedTuple):
    on_progress: Callable[[Progress], None] | None
    on_step: Callable[[StepReport], None] | None
    on_save: Callable[[Window], None]  # with the last window that the save holds
    blind: bool  # `on_step` wants the blind scores too


def train(
    state: State,
    source: Source,
    threads: int,
    save: Callable[[], None],
    save_every: float,
    watchers: Watchers,
) -> Progress:
    """Learn a source. What is learnt is saved at the end, and also when anything stops it between two steps."""
    started, first = time.monotonic(), state.tokens_seen
    on_progress, on_step, on_save, blind = watchers
    saved, save_at = first, started + save_every
    whole = True  # no step or save has failed halfway

    def progress() -> Progress:
        tokens, seconds = state.tokens_seen - first, time.monotonic() - started
        return Progress(tokens, state.tokens_seen, seconds, learner.perplexity, source.fraction(), source.skipped)

    def report_steps() -> None:
        for report in learner.reports():
            if on_step:
                on_step(report)

    def save_changes() -> None:
        nonlocal saved, save_at, whole
        if state.tokens_seen > saved:
            with interrupts.held():
                whole = False
                learner.settle()
                before = time.monotonic()
                save()
                now = time.monotonic()
                saved, save_at = state.tokens_seen, now + max(save_every, WORK_PER_SAVE * (now - before))
                whole = True
            report_steps()
            on_save(window)

    with (
        Interrupts(source.cut_short) as interrupts,
        Learner(state, threads, blind=blind, source=source.identity) as learner,
    ):
        try:
            for window in source.windows(threads):
                with interrupts.held(), state.turns.step:
                    whole = False
                    learner.learn(window)
                    state.ledger.apply(source.advance(window.following))
                    whole = True
                report_steps()
                if on_progress:
                    on_progress(progress())
                if time.monotonic() >= save_at or (not state.sparse and state.classic.step % SAVE_STEPS == 0):
                    save_changes()
        except BaseException:
            if whole:
                save_changes()
            raise
        save_changes()
        if state.tokens_seen == first and (source.skipped or source.is_share):  # only the ledger can have news
            with interrupts.held(), state.turns.step:
                if state.ledger.apply(source.advance(None)):
                    save()
    return progress()
