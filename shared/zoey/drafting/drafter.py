"""One request's drafter."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from zoey.arrays import Tokens
from zoey.drafting import copies, kernels
from zoey.drafting.guesses import FIRST_WEIGHTS, Request
from zoey.drafting.kernels import MOST_TOKENS, NODE
from zoey.errors import InputError, OptionError, whole_number
from zoey.native.pinned import Pinned
from zoey.sparse import SparseMap
from zoey.text.history import History
from zoey.text.soft import MOST_ALTERNATIVES

FARTHEST_COPY = 1 << 21  # tokens
CHAIN_TOKENS, TREE_TOKENS = 8, 32  # the usual sizes
# By default, the least chance of a path. A host that takes trees checks tokens cheaply.
_LEAST_IN_A_CHAIN, _LEAST_IN_A_TREE = 0.03, 0.005

type Choices = Mapping[int, float] | Iterable[tuple[int, float]]
type Chances = list[tuple[int, float]]


@dataclass(slots=True)
class Draft:
    """Likeliest first, so a parent comes before its children, and every start of a draft is a draft."""

    tokens: list[int]
    parents: list[int]  # places in `tokens`, or -1 for a token that would come next
    probabilities: list[float]  # that the LLM emits the whole path down to each token

    def __len__(self) -> int:
        return len(self.tokens)

    def first(self, count: int) -> Draft:
        return Draft(self.tokens[:count], self.parents[:count], self.probabilities[:count])

    def child(self, parent: int, token: int) -> int | None:
        """The place of a token that follows the one at `parent`, if the draft has it."""
        places = range(parent + 1, len(self.tokens))
        return next((each for each in places if self.parents[each] == parent and self.tokens[each] == token), None)


class Listener(Protocol):
    """Hears a reply, so as to learn it."""

    def add(self, tokens: Tokens, alternatives: Sequence[Chances]) -> None: ...

    def flush(self) -> None: ...

    def pass_over(self, tokens: Tokens) -> None: ...


class Drafter:
    """It holds its own prompt, and shares nothing with other drafters but the model. One thread may use it at a time.

    >>> import zoey
    >>> drafter = zoey.Organism().drafter("One, two, three, four, five, six. Again: One, two, three")
    >>> zoey.Organism().tokenizer.decode(drafter.propose(2, tree=False).tokens)
    ', four'
    """

    def __init__(
        self, sparse: SparseMap, prompt: Any, ends: Tokens, listening: Callable[[Self], Listener] | None
    ) -> None:
        self._sparse, self._tokenizer = sparse, sparse.tokenizer
        self._ends, self._has_ended = {self._tokenizer.end, *ends.tolist()}, False
        self._history, self._length = History(reader=object()), 0
        self._request: Any = None
        self._nodes = np.empty(MOST_TOKENS, NODE)
        self._columns = self._nodes["token"], self._nodes["parent"], self._nodes["probability"]
        self._listener = listening(self) if listening else None
        self.extend(prompt)

    def propose(
        self,
        max_tokens: int = TREE_TOKENS,
        tree: bool = True,
        *,
        min_probability: float | None = None,
        max_depth: int | None = None,
    ) -> Draft:
        """The likeliest tokens to come, as a tree or as a chain. It has no end token, and may be empty.

        No path is longer than `max_depth`, or less likely than `min_probability`: 0.03 in a chain, 0.005 in a tree.
        """
        count = _count(max_tokens, "max_tokens")
        deepest = count if max_depth is None else _count(max_depth, "max_depth")
        if count > MOST_TOKENS:
            raise OptionError(f"max_tokens must be {MOST_TOKENS} or less, not {count}")
        usual = _LEAST_IN_A_TREE if tree else _LEAST_IN_A_CHAIN
        if not 0 <= (least := usual if min_probability is None else min_probability) <= 1:
            raise OptionError(f"min_probability must be from 0 to 1, not {least}")
        nodes = self._nodes[: 0 if self._has_ended else count]
        arguments = self._request, bool(tree), min(deepest, count), float(least), nodes
        count = int(self._sparse.read_on(kernels.propose, self._history, *arguments))
        tokens, parents, probabilities = self._columns
        return Draft(tokens[:count].tolist(), parents[:count].tolist(), probabilities[:count].tolist())

    def accept(self, ids: Any, alternatives: Sequence[Choices | None] | None = None) -> None:
        """Take the ids that the LLM emitted, whether drafted or not.

        `alternatives` has, for each id, the LLM's likeliest ids there with their probabilities, for learning.
        """
        emitted = self._tokenizer.checked(ids, single=True)
        chances = [] if alternatives is None else [*map(self._checked, alternatives)]
        if alternatives is not None and len(chances) != len(emitted):
            raise InputError(f"there are {len(emitted)} ids, and alternatives for {len(chances)}; give one item an id")
        if not (listed := emitted.tolist()):
            return
        self._has_ended, end = listed[-1] in self._ends, self._tokenizer.end
        text = emitted[emitted != end] if end in listed else emitted
        if len(text) > MOST_TOKENS or self._length + len(text) + MOST_TOKENS > len(self._request.fields.text.tokens):
            self._append(text)
        else:
            self._sparse.read_on(kernels.accept, self._history, self._request, text)
            self._history, self._length = self._history.extended(text), self._length + len(text)
        if self._listener:
            as_learnt = [end if each in self._ends else each for each in listed]
            chances = [[(end if id in self._ends else id, chance) for id, chance in each] for each in chances]
            self._listener.add(np.array(as_learnt, np.uint32), chances)

    def extend(self, prompt: Any) -> None:
        """Add a text or ids that the LLM did not write, such as the user's next turn or a tool's result."""
        tokenizer, self._has_ended = self._tokenizer, False
        ids = tokenizer.tokens(prompt) if isinstance(prompt, str) else tokenizer.checked(prompt)
        self._append(ids := ids[ids != tokenizer.end])  # an end token would hide all the text before it
        if self._listener:
            self._listener.pass_over(ids)

    def close(self) -> None:
        """Say that no more will come, so that a reply without an end token is learnt now and not later."""
        if self._listener:
            self._listener.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _append(self, tokens: Tokens) -> None:
        """Index tokens, in a larger index if they would leave no room for a draft."""
        self._history, old = self._history.extended(tokens), self._request and self._request.fields
        if not old or self._length + len(tokens) + MOST_TOKENS > len(old.text.tokens):
            tokens = (np.append(old.text.tokens[: self._length], tokens) if old else tokens)[-FARTHEST_COPY:]
            weights = old.weights if old else FIRST_WEIGHTS.copy()
            index = copies.new_index(1 << (len(tokens) * 5 // 4 + 2 * MOST_TOKENS).bit_length())
            ends, sums = np.array([*self._ends], np.uint32), np.empty(self._tokenizer.size)
            state, features = np.array([0, *copies.NONE]), np.zeros(weights.shape[1])
            self._request, self._length = Pinned(Request(index, state, weights, features, ends, sums)), 0
        kernels.append(self._request, tokens)
        self._length += len(tokens)

    def _checked(self, choices: Choices | None) -> Chances:
        try:
            pairs = dict(() if choices is None else choices)
            chances = [float(each) for each in pairs.values()]
        except TypeError, ValueError:
            raise InputError("an id's alternatives are pairs of an id and a probability, or a dict of them") from None
        if not all(0 <= each <= 1 for each in chances):
            raise InputError("an alternative's probability is not from 0 to 1; if they are logprobs, take their exp")
        ids = self._tokenizer.checked([*pairs]).tolist()
        return sorted(zip(ids, chances, strict=True), key=lambda each: -each[1])[:MOST_ALTERNATIVES]


def _count(value: int, name: str) -> int:
    if (count := value if type(value) is int else whole_number(value, name)) < 0:
        raise OptionError(f"{name} must be 0 or more, not {count}")
    return count
