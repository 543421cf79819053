"""The sparse map in plain Python and NumPy, from the description in docs/sparse-map.md."""

import functools
import math
from collections import Counter

import numpy as np

from zoey import vsa
from zoey.memory.sparse.lexicon import lexicon

V, END = 50257, 50256
COUNT_BITS, VALUE_BITS = (8, 7, 6, 6, 12, 12), (16, 16, 16, 16, 7, 7)


@functools.cache
def _mixed(head, context):
    key = vsa.encode_role(16 + head)[:64]
    for distance, number in enumerate(reversed(context), 1):
        key = vsa.bind_add(key, vsa.rotate(vsa.encode_token(number)[:64], distance))
    ones, twos = (sum(1 << int(place) for place in np.flatnonzero(key == trit)) for trit in (1, 2))
    return (ones * 0x9E3779B97F4A7C15 + twos * 0xD6E8FEB86659FD93) % 2**64


def address(layout, head, history):
    """The first cell of the context's bucket, and its tag."""
    padded = [END] * 4 + list(history[-4:])
    context = [*(padded[-n:] for n in (1, 2, 3, 4, 1)), lexicon().group[padded[-2:]].tolist()][head]
    mixed = _mixed(head, tuple(context))
    start = sum(np.multiply(layout.buckets, layout.widths)[:head].tolist())
    tag = max(mixed % 2**32 >> COUNT_BITS[head] + VALUE_BITS[head], 1)
    return start + ((mixed >> 32) * layout.buckets[head] >> 32) * layout.widths[head], tag


def parts(head, cell):
    """A cell's tag, value and count."""
    rest, count = divmod(int(cell), 2 ** COUNT_BITS[head])
    return *divmod(rest, 2 ** VALUE_BITS[head]), count


def followers(layout, cells, head, history):
    if not layout.buckets[head]:
        return {}
    bucket, tag = address(layout, head, history)
    found = [parts(head, cell) for cell in cells[bucket : bucket + layout.widths[head]]]
    return {value: count for other, value, count in found if other == tag}


def state(counts):
    n, d = sum(counts.values()), len(counts)
    if not n:
        return 0
    return 1 + 8 * min(int(math.log2(n * n)), 15) + (0 if d == 1 else 1 + min(int(math.log2(n**3 / d**3) / 2), 6))


def inputs(layout, arrays, history, probe):
    """Each input's distribution and state."""
    known = lexicon()
    group, mass = known.group, arrays["unigram"] + known.prior.astype(float)
    share = mass / np.bincount(group, mass)[group]

    def dense(counts, discount=0.0):
        result = np.zeros(V)
        result[list(counts)] = np.array(list(counts.values())) - discount
        return result

    def normal(values):
        return values / (values.sum() or 1)

    result = []
    for head in range(6):
        counts = followers(layout, arrays["cells"], head, history)
        estimate = normal(dense(counts, 0.75))
        result.append((estimate if head < 4 else estimate[group] * share, state(counts)))
    second_last, last = [END, END, *history][-2:]
    result.append((normal(mass), 1 + known.spelling[last]))

    seen = history[-4096:] if probe else []
    for order in (0, 1, 2, 3, 5):
        tail = seen[len(seen) - order :]
        counts = Counter(seen[i] for i in range(order, len(seen)) if seen[i - order : i] == tail)
        result.append((normal(dense(counts)), state(counts)))
    result.append((normal(dense(Counter(seen[-256:]))), state(Counter(seen[-256:]))))
    g1, g1_state = result[4]
    for span, before in ((seen, last), (seen[-256:], second_last)):
        counts = dense(Counter(span))
        within = (counts + share) / (np.bincount(group, counts)[group] + 1)
        result.append((np.bincount(group, g1)[group] * within, 1 + group[before] if g1_state and seen else 0))
    return np.array([estimate for estimate, _ in result]), np.array([int(each) for _, each in result])


def trust(weights, states):
    odds = np.exp(weights[np.arange(15), states, :15].sum(0)) * (states > 0)
    return odds / odds.sum()


def distribution(layout, arrays, history, probe=True):
    estimates, states = inputs(layout, arrays, list(history), probe)
    return trust(arrays["mixer"].reshape(15, 129, 16) / 2048, states) @ estimates


def write(layout, cells, unigram, tokens, clock):
    """Learn tokens into a list of cells and an array of unigram counts."""

    def visit(head, value, may_evict):
        bucket, tag = address(layout, head, history)
        home = bucket + 16 * ((value * 40503 + tag * 25013) % 65536 * (layout.widths[head] // 16) // 65536)
        line = [parts(head, cell) for cell in cells[home : home + 16]]
        for place, cell in enumerate(line):
            if cell[:2] == (tag, value):
                return home + place
        victim = min(reversed(range(16)), key=lambda place: line[place][2])
        if line[victim][2] == 0 or (may_evict and luck / 65536 < 1 / line[victim][2] ** 2):
            del cells[home + victim]
            cells.insert(home, ((tag << VALUE_BITS[head]) + value << COUNT_BITS[head]) + 1)
        return None

    def add_one(head, place):
        cells[place] += 1
        if parts(head, cells[place])[2] == 2 ** COUNT_BITS[head] - 1:
            bucket, tag = address(layout, head, history)
            for other in range(bucket, bucket + layout.widths[head]):
                if parts(head, cells[other])[0] == tag:
                    cells[other] -= parts(head, cells[other])[2] // 2

    history = []
    for i, token in enumerate(tokens):
        mixed = (clock + i) * 0x9E3779B97F4A7C15 % 2**64
        luck = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 % 2**64 >> 48
        places = {}
        for head in range(4):
            places[head] = visit(head, token, head == 0 or places[head - 1] is not None)
        if held := [head for head in places if places[head] is not None]:
            add_one(held[-1], places[held[-1]])
        else:
            for head in (4, 5):
                if (place := visit(head, int(lexicon().group[token]), True)) is not None:
                    add_one(head, place)
            unigram[token] += 1
            if unigram[token] == 65535:
                unigram -= unigram // 2
        history = [] if token == END else [*history[-3:], token]
