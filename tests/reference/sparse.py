"""The sparse map in plain Python and NumPy."""

import functools
import math
from collections import Counter

import numpy as np

from reference.swarm import Swarm, doubt
from zoey import vsa
from zoey.sparse.priors import priors_of

K1, K2, K3 = range(3)
LEVELS = [0]
while len(LEVELS) < 1024:
    LEVELS.append(LEVELS[-1] + max(LEVELS[-1] // 100, 1))


@functools.cache
def _mixed(context):
    key = vsa.encode_role(15 + len(context))[:64]
    for distance, number in enumerate(reversed(context), 1):
        key = vsa.bind_add(key, vsa.rotate(vsa.encode_token(number)[:64], distance))
    ones, twos = (sum(1 << int(place) for place in np.flatnonzero(key == trit)) for trit in (1, 2))
    return (ones * 0x9E3779B97F4A7C15 + twos * 0xD6E8FEB86659FD93) % 2**64


def luck_of(clock):
    mixed = clock * 0x9E3779B97F4A7C15 % 2**64
    mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 % 2**64
    return (mixed ^ mixed >> 32) >> 1


def grade(x, most):
    return min(int(1.5 * math.log2(x) + 1e-9), most)


def state(counts):
    return 1 + 7 * grade(len(counts), 8) + grade(sum(counts.values()) / len(counts), 6) if counts else 0


def estimate(counts, size, discount):
    """None without evidence."""
    result = np.zeros(size)
    result[list(counts)] = np.array(list(counts.values())) - discount
    return result / result.sum() if counts else None


def trust(tables, states, estimates):
    """`tables[selector, state]` is a row of 8 weights."""
    logits = sum(table[each] for table, each in zip(tables, states, strict=True))
    odds = np.exp(logits.clip(-8, 8)) * [each is not None for each in estimates]
    return odds / odds.sum()


def mix(tables, states, estimates):
    trusted = zip(trust(tables, states, estimates), estimates, strict=True)
    return sum(share * each for share, each in trusted if each is not None)


class Map:
    def __init__(self, sparse, arrays=None):
        """It takes only what a file holds of `sparse`."""
        arrays, layout, self.priors = arrays or sparse.arrays(), sparse.layout, priors_of(sparse.tokenizer)
        self.layout, self.heads, self.cells = layout, layout.heads, arrays["cells"].copy()
        self.size, self.end = sparse.tokenizer.size, sparse.tokenizer.end
        self.group, self.level = np.divmod(arrays["unigram"].astype(int), 1024)
        self.token_of = arrays["codes"].astype(int) if "codes" in arrays else np.argsort(self.group, kind="stable")
        self.code_of = {token: code for code, token in enumerate(self.token_of.tolist())}
        self.of_tokens = [number for number, head in enumerate(self.heads) if head.counts == "token"]
        self.of_groups = range(len(self.of_tokens), len(self.heads))

        self.later = sorted({head.lane for head in self.heads if head.lane > 5} | ({7} if layout.swarm_rows else set()))
        programs = [each.program for each in sparse.swarm.programs()] if layout.swarm_rows else []
        self.swarm = programs and Swarm(programs, arrays["rows"], sparse.tokenizer, self.group, self.level)
        self.wear = arrays["wear"].reshape(2, -1, 64).astype(float) if programs else None
        # What each of a cell's counts stands for.
        self.counts = [*range(2 << layout.exact_bits)]
        while len(self.counts) < 128:
            self.counts.append(2 * self.counts[-(1 << layout.exact_bits)])
        self.weights, count = arrays["mixer"].reshape(-1, 64, 8) / 2048, 8 + len(self.later)
        by_map, again, own = (each.reshape(2, -1, 64, 8) for each in np.split(self.weights, [2 * count, 4 * count]))
        self.tables = [[[*by_map[choice]], [*again[choice], *own[choice]]] for choice in range(2)]

        self.names = 2 ** max(math.ceil(math.log2(self.size)), 16)
        self.buckets = [getattr(layout, f"{head.counts}_cells") // head.width for head in self.heads]
        k1, each = (2 ** max(math.ceil(math.log2(self.names / self.buckets[head])), 0) for head in (K1, -1))
        shares = [self.heads[head].tag_share for head in self.of_tokens[1:]]
        ends = np.cumsum([1, k1, *((511 - k1) // sum(shares) * share for share in shares)]).tolist()
        self.tags = [*map(range, ends, ends[1:], strict=False), range(1, 1 + each), range(1 + each, 1 + 2 * each)]

    def address(self, number, history, group):
        """The first cell of the context's bucket, and its tag."""
        head, tags = self.heads[number], self.tags[number]
        context = ([self.end] * head.context + list(history))[-head.context :]
        if head.counts == "token" and head.context > 1:
            place, low = divmod(_mixed(tuple(context)), 2**32)
            tag = tags[(low >> 16) * len(tags) >> 16]
        else:
            name = 64 * self.group[context[0]] + self.group[context[1]] if head.reads == "group" else context[0]
            name = int(name) * (int(self.names * (math.sqrt(5) - 1) / 2) | 1) % self.names
            place = (name * 2**32 // self.names + (number == K1) * int(group) * 0x9E3779B9) % 2**32
            tag = tags[name % len(tags)]
        return (head.counts == "group") * self.layout.token_cells + (
            place * self.buckets[number] >> 32
        ) * head.width, tag

    def parts(self, head, place):
        """A cell's tag, token or group, and count."""
        of_groups = head in self.of_groups
        rest, count = divmod(int(self.cells[place]), 4096 if of_groups else 128)
        tag, value = divmod(rest, 64 if of_groups else 65536)
        return tag, value if of_groups else int(self.token_of[value]), count

    def context_cells(self, head, history, group):
        bucket, tag = self.address(head, history, group)
        held = {place: self.parts(head, place) for place in range(bucket, bucket + self.heads[head].width)}
        return {
            at: each for at, each in held.items() if each[0] == tag and (head != K1 or self.group[each[1]] == group)
        }

    def followers(self, head, history, group=0):
        held = self.context_cells(head, history, group).values()
        return {value: count if head in self.of_groups else self.counts[count] for _, value, count in held}

    def choose_group(self, counts, discount):
        each = estimate(counts, self.size, discount)
        return None if each is None else np.bincount(self.group, each, 64)

    def choose_token(self, counts, group, discount):
        """The estimate over a group's tokens, and its state."""
        within = {token: count for token, count in counts.items() if self.group[token] == group}
        each = estimate(within, self.size, discount)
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
        second, last = [self.end, self.end, *history][-2:]
        mass, probed = np.take(LEVELS, self.level) + self.priors.mass.astype(float), self.probe(history) * probe
        estimates, whole = [None] * 8, [0] * 8
        estimates[5] = np.bincount(self.group, mass) / mass.sum()
        for number, head in [*enumerate(self.heads)][1:]:
            counts, of_groups = self.followers(number, history), head.counts == "group"
            estimates[head.lane] = estimate(counts, 64, 0.75) if of_groups else self.choose_group(counts, 0.75)
            whole[head.lane] = state(counts)
        if self.swarm:
            hunches = estimates[7] = self.swarm.chances(history)
            whole[7] = doubt(hunches)
        states = [*whole[:5], self.group[last], self.group[second], self.priors.spelling[last]]
        states += [whole[lane] for lane in self.later]
        by_map = mix(self.tables[0][0], states, estimates)
        upper = [*states, 0, *map(state, probed)], [by_map, *(self.choose_group(each, 0) for each in probed)]
        yield [(states, estimates), upper][: 1 + probe]

        for group in groups:
            estimates, within = [None] * 8, [0] * 8
            estimates[5] = mass[self.group == group] / mass[self.group == group].sum()
            for number in self.of_tokens:
                lane = self.heads[number].lane
                estimates[lane], within[lane] = self.choose_token(self.followers(number, history, group), group, 0.75)
            within[7] = -math.floor(math.log2(hunches[group])) if self.swarm else 0
            states = [*within[:4], whole[0], group, self.group[last], whole[1], *(within[lane] for lane in self.later)]
            found, bits = [self.choose_token(each, group, 0) for each in probed], -math.floor(math.log2(by_map[group]))
            upper = (
                [*states, min(bits, 15), *(each for _, each in found)],
                [mix(self.tables[1][0], states, estimates), *(each for each, _ in found)],
            )
            yield [(states, estimates), upper][: 1 + probe]

    def distribution(self, history, probe):
        first, *others = (layers[-1] for layers in self.choices(list(history), probe, range(64)))
        result = mix(self.tables[0][probe], *first)[self.group]
        for group, choice in enumerate(others):
            result[self.group == group] *= mix(self.tables[1][probe], *choice)
        return result

    def train_mixers(self, history, token, rate):
        group = self.group[token]
        chosen = group, int((self.group[:token] == group).sum())
        for choice, layers in enumerate(list(self.choices(history, True, [group]))):
            for layer, (tables, (states, estimates)) in enumerate(zip(self.tables[choice], layers, strict=True)):
                trusted = trust(tables, states, estimates)
                shares = trusted * [0 if each is None else each[chosen[choice]] for each in estimates]
                for number, (table, each) in enumerate(zip(tables, states, strict=True)):
                    own = rate if layer or not self.swarm else 0.05 / (1 + self.wear[choice, number, each] / 100)
                    table[each] += own * (shares / shares.sum() - trusted)

    def admit(self, token):
        """Give a token without a code its group's first spare one."""
        spare = np.flatnonzero(self.token_of == self.size + self.group[token]) if token not in self.code_of else []
        if len(spare):
            self.token_of[spare[0]], self.code_of[token] = token, int(spare[0])

    def write(self, tokens, clock, erosion):
        """Learn one window."""

        def line_of(head):
            bucket, tag = self.address(head, history, group)
            value = group if head in self.of_groups else token
            home = bucket + 16 * ((value * 40503 + tag * 25013) % 65536 * (self.heads[head].width // 16) // 65536)
            return home, (tag, value), [self.parts(head, place) for place in range(home, home + 16)]

        def visit(head, may_evict):
            (home, key, line), of_groups = line_of(head), head in self.of_groups
            if held := [count for *other, count in line if tuple(other) == key]:
                return held[0]
            favoured = self.tags[:3] * (not of_groups)
            shortness = [sum(0 < tag <= tags[-1] for tags in favoured) for tag, _, _ in line]
            victim, other = (
                min(reversed(range(16)), key=lambda n: (line[n][2], shortness[n])),
                ((bits >> 48) + head) % 16,
            )
            is_eroded = line[other][2] > 1 and (bits >> 32) % 65536 * line[other][2] ** 2 < erosion
            if may_evict and line[victim][2] and is_eroded and not of_groups:
                self.cells[home + other] -= 1
            elif line[victim][2] == 0 or (may_evict and luck / 65536 < 1 / line[victim][2] ** 2):
                self.cells[home + 1 : home + victim + 1] = self.cells[home : home + victim].copy()
                cell = (key[0] * 64 + group) * 4096 if of_groups else (key[0] * 65536 + self.code_of[token]) * 128
                self.cells[home] = cell + 1
            return 0

        def add_one(head):
            home, key, line = line_of(head)
            for place in (home + n for n, cell in enumerate(line) if cell[:2] == key):
                count, of_groups = self.parts(head, place)[2], head in self.of_groups
                step = 1 if of_groups or count == 127 else self.counts[count + 1] - self.counts[count]
                self.cells[place] += (bits >> 16) % 65536 / 65536 >= 1 - 1 / step
                if self.parts(head, place)[2] == (4095 if of_groups else 127):
                    for other, (_, _, count) in self.context_cells(head, history, group).items():
                        half = count - count // 2 if of_groups else self.counts.index(-(-self.counts[count] // 2))
                        self.cells[other] -= count - half

        def repeats(before):
            pair = (before * self.names + token + document * 0x7F4A7C15) * 0x1E3779B1 % 2**32
            noted, recent[pair >> 20] = recent.get(pair >> 20), pair
            return noted == pair

        history, recent, document = [], {}, 1
        for i, token in enumerate(tokens):
            self.admit(token)
            luck, group = (bits := luck_of(clock + i)) % 65536, int(self.group[token])
            repeated, counts = repeats([self.end, *history][-1]) and luck % 4 != 0, []
            for head in self.of_tokens if token in self.code_of else ():
                counts.append(visit(head, head == K1 or ((head <= K3 or counts[-1] > 0) and not repeated)))
            longest = max((head for head, count in enumerate(counts) if count), default=-1)
            full = longest >= 0 and all(count for _, _, count in line_of(longest)[2])
            if not (repeated and full and counts[longest] < 3):
                if longest >= 0:
                    add_one(longest)
                for head in self.of_groups:
                    if (longest < 0 or self.heads[longest].context <= self.heads[head].context) and visit(head, True):
                        add_one(head)
            document += token == self.end
            if longest < 0 and (not repeats(self.size) or self.level[token] >= 30) and self.level[token] < 1023:
                self.level[token] += luck / 65536 < 1 / np.diff(LEVELS)[self.level[token]]
            history = [] if token == self.end else [*history[-15:], token]
