"""How much of a draft is worth checking. That cost is far from linear and differs by host, so it is measured."""

import itertools
import statistics
from collections.abc import Sequence

SIZES = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)  # tokens of a draft

_ENOUGH, _KEPT = 2, 11  # timings of a size: the fewest that give it a cost, and the most that are kept
_COMPARABLE = 8  # steps after a plain one, within which the context and the machine's load are much the same
_TRUSTED = 8  # steps for each of its timings, after which a size needs a plain step to be compared with
_AGEING = 96  # steps, after which each size forgets a timing, so that no slow moment rules it out for good
_DOUBT = 0.4  # by which one timing may be too high
_SATURATED = 2.5  # a cost beyond this is of arithmetic, and so grows with the size. Below it, more may be free.
_MARGIN = 1.05  # on the cost of any draft, for what the timings and the probabilities miss
_CREDIT, _ALLOWANCE = 8, 0.005  # steps that may be lost in trying sizes out: at once, and for each step that is taken
_MEMORY = 32  # steps, of the running speed


class Pacer:
    """Costs are in plain steps, which check no draft."""

    def __init__(self) -> None:
        self.costs = {0: 1.0}  # by size, as far as they are known
        self._hoped = dict.fromkeys(SIZES[1:], 1.0)  # the least that each size may well cost
        self._timings = {size: list[float]() for size in SIZES[1:]}
        self._plain, self._since_plain = list[float](), 0
        self._steps, self._credit = 0, float(_CREDIT)
        self._tokens = self._cost = 1.0  # running means of a step

    def begin(self) -> None:
        """A new request, whose context has another length."""
        self._plain = []

    def choose(self, probabilities: Sequence[float]) -> int:
        """The size that gains most tokens, less those that its time would have given at the running speed.

        While there is credit it hopes for the best. If that has not been measured, it tries the least size on the way.
        """
        gains, speed = [0, *itertools.accumulate(probabilities)], max(self._tokens / self._cost, 1)
        costs, best, most = self.costs, 0, 0.0
        for size, cost in (self._hoped if self._credit > 0 else costs).items():
            if size < len(gains) and (worth := gains[size] - speed * (cost * _MARGIN - 1)) > most:
                best, most = size, worth
        if best in costs:
            return best if not best or self._since_plain < _TRUSTED * len(self._timings[best]) else 0
        below = max(size for size in costs if size < best)
        return SIZES[SIZES.index(below) + 1] if self._is_comparable() else 0

    def record(self, probabilities: Sequence[float], seconds: float) -> None:
        """A step that checked a draft of one of the sizes."""
        size, tokens, self._steps = len(probabilities), 1 + sum(probabilities), self._steps + 1
        cost = self.costs.get(size, tokens)
        if not size:
            self._plain = [*self._plain[-2:], seconds]
        elif (plain := self._plain) and self._is_comparable():
            cost = seconds / statistics.median_low(plain)
            self._timings[size] = [*self._timings[size][1 - _KEPT :], cost]
            self._estimate()
        if self._steps % _AGEING == 0:
            self._timings = {size: timings[1:] for size, timings in self._timings.items()}
            self._estimate()
        self._since_plain = self._since_plain + 1 if size else 0
        self._credit = min(self._credit + _ALLOWANCE + tokens - cost, _CREDIT)
        self._tokens += (tokens - self._tokens) / _MEMORY
        self._cost += (cost - self._cost) / _MEMORY

    def _is_comparable(self) -> bool:
        return len(self._plain) >= _ENOUGH and self._since_plain < _COMPARABLE

    def _estimate(self) -> None:
        costs, hoped, below, least = {0: 1.0}, {}, 1, 1.0
        for size, timings in self._timings.items():
            if len(timings) >= _ENOUGH:
                costs[size] = max(statistics.median_low(timings), 1)
                below, least = size, max(costs[size] * (1 - _DOUBT / len(timings)), 1)
            hoped[size] = least + max(least - _SATURATED, 0) * (size / below - 1) / 2
        self.costs, self._hoped = costs, hoped
