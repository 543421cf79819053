"""Replaying an LLM's saved replies, to count the steps that each drafter would have saved it."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from zoey.drafting.drafter import CHAIN_TOKENS, TREE_TOKENS, Draft, Drafter
from zoey.drafting.lookup import PromptLookup
from zoey.inputs.chats import Turn
from zoey.inputs.fields import BREAK
from zoey.parallel import ordered_map
from zoey.text.codec import Tokenizer


@dataclass
class Tally:
    """A step checks one draft, and emits the drafted tokens that were right, and one more."""

    tokens: int = 0
    steps: int = 0
    drafted: int = 0

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.tokens + other.tokens, self.steps + other.steps, self.drafted + other.drafted)

    @property
    def tokens_per_step(self) -> float:
        return self.tokens / self.steps

    @property
    def drafted_per_step(self) -> float:
        return self.drafted / self.steps

    def replay(
        self, reply: Sequence[int], propose: Callable[[], Draft], accept: Callable[[Sequence[int]], object]
    ) -> None:
        """The reply's last token is never a drafted one, since every step ends in a token of the LLM's own."""
        done = 0
        while done < len(reply):
            draft, first = propose(), done
            node: int | None = -1
            while node is not None and done < len(reply):
                node, done = draft.child(node, reply[done]), done + 1
            accept(reply[first:done])
            self.steps, self.drafted = self.steps + 1, self.drafted + len(draft)
        self.tokens += len(reply)


@dataclass
class Replayed:
    replies: int
    tree: Tally
    chain: Tally
    prompt_lookup: Tally


def replayed(
    chats: Iterable[list[Turn]], drafter: Callable[[], Drafter], tokenizer: Tokenizer, threads: int
) -> Replayed:
    def replay(chat: list[Turn]) -> tuple[Tally, Tally, Tally, int]:
        tree, chain, lookup, tallies = drafter(), drafter(), PromptLookup([]), (Tally(), Tally(), Tally())
        for text, is_reply in chat:
            if is_reply:
                reply = [*tokenizer.encode(text), tokenizer.end]
                tallies[0].replay(reply, functools.partial(tree.propose, TREE_TOKENS), tree.accept)
                tallies[1].replay(reply, functools.partial(chain.propose, CHAIN_TOKENS, False), chain.accept)
                tallies[2].replay(reply, functools.partial(lookup.propose, CHAIN_TOKENS), lookup.accept)
            between = tokenizer.encode(BREAK if is_reply else text + BREAK)
            for add in (tree.extend, chain.extend, lookup.accept):
                add(between)
        return *tallies, sum(turn.is_reply for turn in chat)

    whole = Replayed(0, Tally(), Tally(), Tally())
    for tree, chain, lookup, replies in ordered_map(replay, chats, threads):
        whole = Replayed(whole.replies + replies, whole.tree + tree, whole.chain + chain, whole.prompt_lookup + lookup)
    return whole
