"""Prompt lookup (Saxena, 2023), the drafter that needs no model, as a yardstick."""

from collections.abc import Sequence

from zoey.drafting.drafter import Draft

LONGEST_MATCH = 3


class PromptLookup:
    """It drafts what followed the first earlier occurrence of the last three tokens, or else of two, or of one."""

    def __init__(self, prompt: Sequence[int]) -> None:
        self._tokens: list[int] = []
        self._followers: dict[tuple[int, ...], int] = {}  # by n-gram: the place after its first occurrence
        self.accept(prompt)

    def propose(self, max_tokens: int) -> Draft:
        first = next(filter(None, map(self._followers.get, self._last_grams())), len(self._tokens))
        tokens = self._tokens[first : first + max_tokens]
        return Draft(tokens, [*range(-1, len(tokens) - 1)], [1.0] * len(tokens))

    def accept(self, ids: Sequence[int]) -> None:
        for token in ids:
            for gram in self._last_grams():
                self._followers.setdefault(gram, len(self._tokens))
            self._tokens.append(token)

    def _last_grams(self) -> list[tuple[int, ...]]:
        return [tuple(self._tokens[-length:]) for length in range(min(LONGEST_MATCH, len(self._tokens)), 0, -1)]
