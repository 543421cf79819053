"""Choosing what to drop from a series, so that its gaps grow with their distance from the newest."""

from collections.abc import Collection, Sequence


def surplus(places: Sequence[float], keep: int, growth: float, spared: Collection[int] = ()) -> list[int]:
    """The indices that must go for `keep` to stay, but for the first, the last and the `spared`. `places` ascend.

    A gap comes to be its distance to the power of `growth`: even at 0, and each a multiple of the next at 1.

    >>> sorted({*range(100)} - {*surplus(range(100), 6, 1)})
    [0, 52, 78, 91, 97, 99]
    """
    kept, dropped = list(range(len(places))), []

    def cost(at: int) -> float:
        before, own, after = (places[index] for index in kept[at - 1 : at + 2])
        return (after - before) / (places[-1] - own + 1) ** growth

    while len(kept) > keep and (free := [at for at in range(1, len(kept) - 1) if kept[at] not in spared]):
        dropped.append(kept.pop(min(free, key=cost)))
    return dropped
