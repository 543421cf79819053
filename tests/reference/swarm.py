"""The sparse map's swarm in plain Python. It looks back afresh at each place."""

import math
import re
import struct
import zlib

import numpy as np

REACH = 128
LEVELS = {"word": 30, "keyword": 250, "group": 1024}
TRAITS = [
    "newline",
    "stop",
    "mark",
    "quote",
    "opener",
    "closer",
    "space",
    "digit",
    "capital",
    "word",
    "comma",
    "colon",
    "markup",
    "common",
    "rare",
    "token",
]
CHARACTERS = {
    "newline": "\n",
    "stop": ".!?\u3002\uff01\uff1f\u0964\u061f",
    "mark": "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\u3001\u3002\uff01\uff0c\uff1a\uff1b\uff1f",
    "quote": '"`\xab\xbb\u201c\u201d\u201e',
    "opener": "([{",
    "closer": ")]}",
    "digit": "0123456789",
    "comma": ",;\u3001\uff0c\u060c",
    "colon": ":=",
    "markup": "#*<>|\\_",
}


class Swarm:
    def __init__(self, programs, rows, tokenizer, group, level):
        self.programs, self.logits = programs, (rows.reshape(-1, 64) >> 4) / 256
        self.spellings, self.group, self.level = tokenizer.token_bytes, group, level

    def has(self, token, trait):
        spelt = self.spellings[token]
        if trait in CHARACTERS:
            return any(each.encode() in spelt for each in CHARACTERS[trait])
        return {
            "space": spelt and not spelt.strip(b" \t\r\n"),
            "capital": spelt.removeprefix(b" ")[:1].isupper(),
            "word": spelt[:1] == b" " and (spelt[1:2].isalpha() or b"\xc3" <= spelt[1:2] <= b"\xef"),
            "common": self.level[token] >= 250,
            "rare": self.level[token] < 30,
            "token": True,
        }[trait]

    def name(self, token, naming):
        return (
            (token ^ token >> 15) % 2**15 + 2**15 if self.level[token] >= LEVELS[naming] else int(self.group[token]) + 1
        )

    def open_brackets(self, history):
        places = []
        for place in range(max(len(history) - REACH, 0), len(history)):
            unmatched = re.sub(rb"[^][(){}]", b"", self.spellings[history[place]])
            while (shorter := re.sub(rb"[(\[{][)\]}]", b"", unmatched)) != unmatched:
                unmatched = shorter
            closes = len(unmatched) - len(unmatched.lstrip(b")]}"))
            places = places[: max(len(places) - min(closes, 3), 0)] + [place] * min(len(unmatched) - closes, 3)
        return places

    def value(self, term, history):
        places, opened, words = range(len(history))[-REACH:][::-1], self.open_brackets(history), term.split()
        if "bracket" in words:
            if term == "bracket depth" or not opened:
                return min(len(opened), 7)
            if term == "open bracket":
                return history[opened[-1]] + 1
            return self.name(history[opened[-1] - 1], words[0]) if opened[-1] else 0
        trait = words[-1]
        if words[0] == "parity":
            lines = [place for place in range(len(history))[-REACH - 1 :] if self.has(history[place], "newline")]
            line = history[max(lines, default=-1) + 1 :]
            is_odd = len(line) <= REACH and sum(bool(self.has(token, trait)) for token in line) % 2
            return is_odd << TRAITS.index(trait)
        if words[1] == "after":
            found = [each for each in places if (self.has(history[each - 1], trait) if each else trait == "newline")]
        else:
            found = [each for each in places if self.has(history[each], trait)]
        if words[0] == "tokens":
            return struct.unpack("I", struct.pack("f", len(history) - found[0]))[0] >> 22 if found else 0
        nth = int(words[2][0]) - 1 if words[2] != "last" else 0
        return self.name(history[found[nth]], words[0]) if nth < len(found) else 0

    def keys(self, history):
        for program in self.programs:
            first, last = [*(self.value(term, history) for term in program.split(" & ")), 0][:2]
            mixed = ((first ^ last << 16) * 0x9E3779B1 + zlib.crc32(program.encode())) % 2**32
            yield ((mixed ^ mixed >> 15) * 0x2C1B3C6D % 2**32 >> 16) % len(self.logits)

    def chances(self, history):
        odds = np.exp(self.logits[[*self.keys(history)]].sum(axis=0).clip(-20, 20))
        return odds / odds.sum()


def doubt(chances):
    """Two steps to each doubling of the odds against the likeliest group."""
    fraction, power = math.frexp((1.0001 - chances.max()) / chances.max())
    return 2 * (power - 1 + 14) + (fraction >= 0.75)
