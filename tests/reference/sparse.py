"""The sparse map in plain Python and NumPy, from the description in docs/sparse-map.md."""

import functools
import math
from collections import Counter

import numpy as np

from zoey import vsa
from zoey.memory.sparse.lexicon import lexicon

V, END = 50257, 50256
K1, K2, K3, K4, G1, GG = range(6)
LEVELS = [0]
while len(LEVELS) < 1024:
    LEVELS.append(LEVELS[-1] + max(LEVELS[-1] // 100, 1))


@functools.cache
def _mixed(head, context):
    key = vsa.encode_role(16 + head)[:64]
    for distance, number in enumerate(reversed(context), 1):
        key = vsa.bind_add(key, vsa.rotate(vsa.encode_token(number)[:64], distance))
    ones, twos = (sum(1 << int(place) for place in np.flatnonzero(key == trit)) for trit in (1, 2))
    return (ones * 0x9E3779B97F4A7C15 + twos * 0xD6E8FEB86659FD93) % 2**64


def grade(x, most):
    return min(int(1.5 * math.log2(x) + 1e-9), most)


def state(counts):
    return 1 + 7 * grade(len(counts), 8) + grade(sum(counts.values()) / len(counts), 6) if counts else 0


def estimate(counts, size, discount):
    """None without evidence."""
    result = np.zeros(size)
    result[list(counts)] = np.array(list(counts.values())) - discount
    return result / result.sum() if counts else None


def trust(weights, half, states, estimates):
    """`weights[lane, state]` is a row of 8."""
    logits = sum(weights[16 * (n // 8) + 8 * half + n % 8, each] for n, each in enumerate(states))
    odds = np.exp(logits.clip(-8, 8)) * [each is not None for each in estimates]
    return odds / odds.sum()


def mix(weights, half, states, estimates):
    trusted = zip(trust(weights, half, states, estimates), estimates, strict=True)
    return sum(share * each for share, each in trusted if each is not None)


class Map:
    def __init__(self, layout, arrays):
        self.layout, self.cells = layout, arrays["cells"].copy()
        self.group, self.level = np.divmod(arrays["unigram"].astype(int), 1024)
        self.token_of = np.argsort(self.group, kind="stable")
        self.code_of = np.argsort(self.token_of)
        self.weights = np.split(arrays["mixer"].reshape(48, 64, 8) / 2048, [16])
        self.widths = layout.k1_width, layout.k2_width, 16, 16, 64, 64
        self.buckets = [
            (layout.group_cells if head >= G1 else layout.token_cells) // self.widths[head] for head in range(6)
        ]
        k1, g1 = (2 ** max(math.ceil(math.log2(65536 / self.buckets[head])), 0) for head in (K1, G1))
        quarter = (511 - k1) // 4
        ends = np.cumsum([1, k1, 2 * quarter, quarter, quarter]).tolist()
        self.tags = [*map(range, ends, ends[1:]), range(1, 1 + g1), range(1 + g1, 1 + 2 * g1)]

    def address(self, head, history, group):
        """The first cell of the context's bucket, and its tag."""
        padded, tags = [END] * 4 + list(history[-4:]), self.tags[head]
        if head in (K2, K3, K4):
            place, low = divmod(_mixed(head, tuple(padded[-1 - head :])), 2**32)
            tag = tags[(low >> 16) * len(tags) >> 16]
        else:
            name = (
                int(64 * self.group[padded[-2]] + self.group[padded[-1]] if head == GG else padded[-1]) * 40503 % 65536
            )
            place, tag = (name * 65536 + (head == K1) * int(group) * 0x9E3779B9) % 2**32, tags[name % len(tags)]
        return (head >= G1) * self.layout.token_cells + (place * self.buckets[head] >> 32) * self.widths[head], tag

    def parts(self, head, place):
        """A cell's tag, token or group, and count."""
        rest, count = divmod(int(self.cells[place]), 4096 if head >= G1 else 128)
        tag, value = divmod(rest, 64 if head >= G1 else 65536)
        return tag, value if head >= G1 else int(self.token_of[value]), count

    def context_cells(self, head, history, group):
        bucket, tag = self.address(head, history, group)
        held = {place: self.parts(head, place) for place in range(bucket, bucket + self.widths[head])}
        return {
            at: each for at, each in held.items() if each[0] == tag and (head != K1 or self.group[each[1]] == group)
        }

    def followers(self, head, history, group=0):
        return {value: count for _, value, count in self.context_cells(head, history, group).values()}

    def choose_group(self, counts, discount):
        each = estimate(counts, V, discount)
        return None if each is None else np.bincount(self.group, each, 64)

    def choose_token(self, counts, group, discount):
        """The estimate over a group's tokens, and its state."""
        within = {token: count for token, count in counts.items() if self.group[token] == group}
        each = estimate(within, V, discount)
        return None if each is None else each[self.group == group], state(within)

    def probe(self, history):
        seen = history[-4096:]

        def after(order, name=lambda tokens: tokens):
            tail = name(seen[len(seen) - order :])
            return Counter(seen[i] for i in range(order, len(seen)) if name(seen[i - order : i]) == tail)

        by_group = after(1, lambda tokens: self.group[tokens].tolist())
        return [after(0), Counter(seen[-160:]), by_group, *map(after, (1, 2, 3, 5))]

    def choices(self, history, probe, groups):
        """The states and the estimates of each layer in the choice of a group, and then in each group."""
        second, last = [END, END, *history][-2:]
        k2, k3, k4, g1, gg = (self.followers(head, history) for head in (K2, K3, K4, G1, GG))
        mass, probed = np.take(LEVELS, self.level) + lexicon().prior.astype(float), self.probe(history) * probe
        states = [*map(state, (g1, k2, k3, k4, gg)), self.group[last], self.group[second], lexicon().spelling[last]]
        longer = [self.choose_group(each, 0.75) for each in (k2, k3, k4)]
        estimates = [
            estimate(g1, 64, 0.75),
            *longer,
            estimate(gg, 64, 0.75),
            np.bincount(self.group, mass) / mass.sum(),
            None,
            None,
        ]
        by_map = mix(self.weights[0], 0, states, estimates)
        upper = [*states, 0, *map(state, probed)], [by_map, *(self.choose_group(each, 0) for each in probed)]
        yield [(states, estimates), upper][: 1 + probe]

        for group in groups:
            k1, own = self.followers(K1, history, group), mass[self.group == group]
            estimates, states = zip(*(self.choose_token(each, group, 0.75) for each in (k1, k2, k3, k4)), strict=True)
            states = [*states, state(g1), group, self.group[last], state(k2)]
            estimates = [*estimates, None, own / own.sum(), None, None]
            found, bits = [self.choose_token(each, group, 0) for each in probed], -math.floor(math.log2(by_map[group]))
            upper = (
                [*states, min(bits, 15), *(each for _, each in found)],
                [mix(self.weights[0], 1, states, estimates), *(each for each, _ in found)],
            )
            yield [(states, estimates), upper][: 1 + probe]

    def distribution(self, history, probe):
        first, *others = (layers[-1] for layers in self.choices(list(history), probe, range(64)))
        result = mix(self.weights[probe], 0, *first)[self.group]
        for group, choice in enumerate(others):
            result[self.group == group] *= mix(self.weights[probe], 1, *choice)
        return result

    def train_mixers(self, history, token, rate):
        group = self.group[token]
        chosen = group, int((self.group[:token] == group).sum())
        for half, layers in enumerate(list(self.choices(history, True, [group]))):
            for weights, (states, estimates) in zip(self.weights, layers, strict=True):
                trusted = trust(weights, half, states, estimates)
                shares = trusted * [0 if each is None else each[chosen[half]] for each in estimates]
                for n, each in enumerate(states):
                    weights[16 * (n // 8) + 8 * half + n % 8, each] += rate * (shares / shares.sum() - trusted)

    def write(self, tokens, clock):
        """Learn one window."""

        def line_of(head):
            bucket, tag = self.address(head, history, group)
            value = group if head >= G1 else token
            home = bucket + 16 * ((value * 40503 + tag * 25013) % 65536 * (self.widths[head] // 16) // 65536)
            return home, (tag, value), [self.parts(head, place) for place in range(home, home + 16)]

        def visit(head, may_evict):
            home, key, line = line_of(head)
            if held := [count for *other, count in line if tuple(other) == key]:
                return held[0]
            victim = min(reversed(range(16)), key=lambda n: (line[n][2], head < G1 and line[n][0] in self.tags[K1]))
            if line[victim][2] == 0 or (may_evict and luck / 65536 < 1 / line[victim][2] ** 2):
                self.cells[home + 1 : home + victim + 1] = self.cells[home : home + victim].copy()
                cell = (key[0] * 64 + group) * 4096 if head >= G1 else (key[0] * 65536 + self.code_of[token]) * 128
                self.cells[home] = cell + 1
            return 0

        def add_one(head):
            home, key, line = line_of(head)
            for place in (home + n for n, cell in enumerate(line) if cell[:2] == key):
                self.cells[place] += 1
                if self.parts(head, place)[2] == (4095 if head >= G1 else 127):
                    for other, (_, _, count) in self.context_cells(head, history, group).items():
                        self.cells[other] -= count // 2

        def repeats(before):
            pair = (before * 65536 + token + document * 0x7F4A7C15) * 0x1E3779B1 % 2**32
            noted, recent[pair >> 20] = recent.get(pair >> 20), pair
            return noted == pair

        history, recent, document = [], {}, 1
        for i, token in enumerate(tokens):
            mixed = (clock + i) * 0x9E3779B97F4A7C15 % 2**64
            luck, group = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 % 2**64 >> 48, int(self.group[token])
            repeated, counts = repeats([END, *history][-1]) and luck % 8 != 0, []
            document += token == END
            for head in (K1, K2, K3, K4):
                counts.append(visit(head, head == K1 or (counts[-1] > 1 and not repeated)))
            longest = max((head for head, count in enumerate(counts) if count), default=-1)
            full = longest >= 0 and all(count for _, _, count in line_of(longest)[2])
            if not (repeated and full and counts[longest] < 3):
                if longest >= 0:
                    add_one(longest)
                for head in [G1] * (longest <= K1) + [GG] * (longest <= K2):
                    if visit(head, True):
                        add_one(head)
            if longest < 0 and (not repeats(V) or self.level[token] >= 30) and self.level[token] < 1023:
                self.level[token] += luck / 65536 < 1 / np.diff(LEVELS)[self.level[token]]
            history = [] if token == END else [*history[-3:], token]
