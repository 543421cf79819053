"""The classic organism's memories in slow, plain NumPy, from the specification and docs/classic.md."""

import functools

import numpy as np

from zoey.text.builtin import GPT2
from zoey.vsa import encode_position, encode_role, encode_surface, encode_token

END = 50256
CRAZY = np.array([[1, 0, 0], [1, 0, 2], [2, 2, 1]])
ROLES = ["k1", "k2", "k3", "skip4", "skip8", "skip16", "surface", "surface2", "unigram"]
REACH = dict(zip(ROLES, [2048, 2048, 512, 256, 256, 256, 128, 128, 4096], strict=True))


@functools.cache
def vector(token):
    return encode_token(token).astype(int)


def surface(token):
    return encode_surface(GPT2.token_bytes[token]).astype(int)


def bundle(vectors, weights=None):
    votes = np.zeros((3, 1000), int)
    for each, weight in zip(vectors, weights or [1] * len(vectors), strict=True):
        votes[each, np.arange(1000)] += weight
    return np.where((votes == votes.max(0)).sum(0) == 1, votes.argmax(0), 1)


def recency(age):
    return 80 if age < 8 else 24 if age < 32 else 12 if age < 128 else 4 if age < 512 else 1 if age < 2048 else 0


def document(tokens):
    return tokens[len(tokens) - tokens[::-1].index(END) :] if END in tokens else tokens


def key(head, tokens):
    t = [END] * 17 + document(tokens[-17:])
    parts = {
        "unigram": lambda: [],
        "k1": lambda: [vector(t[-1])],
        "k2": lambda: [vector(t[-2]), vector(t[-1])],
        "k3": lambda: [vector(t[-3]), vector(t[-2]), vector(t[-1])],
        **{f"skip{d}": lambda d=d: [vector(t[-1 - d]), vector(t[-1])] for d in (4, 8, 16)},
        "surface": lambda: [surface(t[-1])],
        "surface2": lambda: [surface(t[-2]), surface(t[-1])],
    }[head]()
    return (encode_role(ROLES.index(head)).astype(int) + sum(parts)) % 3


def ingest(acc, tokens, start, reach=REACH):
    acc = acc.astype(int)
    for position in range(start, len(tokens)):
        age = len(tokens) - 1 - position
        for head in ROLES:
            if age < reach[head]:
                bound = (key(head, tokens[max(position - 17, 0) : position]) + vector(tokens[position])) % 3
                acc += (1 if head == "unigram" else recency(age)) * (bound - 1)
    return np.where(abs(acc) > 16384, acc - (acc / 128).astype(int), acc).clip(-32767, 32767)


def write_edge(acc, tokens, soft):
    written = sum((1 if head == "unigram" else 80) * ((key(head, tokens) + soft) % 3 - 1) for head in ROLES)
    return (acc + written).clip(-32767, 32767)


def read(acc, head, tokens):
    majority = np.where(abs(acc) < abs(acc).max() / 32, 1, np.sign(acc) + 1)
    return (majority - key(head, tokens)) % 3


def probe(tokens):
    t, unbound = document(tokens), []
    for n in (2, 3):
        for gram in [t[i : i + n] for i in range(len(t) - n)][-256:]:
            unbound.append((sum(map(vector, gram)) - sum(map(vector, t[1 - n :]))) % 3)
    return bundle(unbound)


def residual(acc, tokens):
    attend = bundle([read(acc, head, tokens) for head in ("k3", "k2", "k1", "skip4", "skip8", "skip16")])
    return bundle([attend, probe(tokens), read(acc, "unigram", tokens)])


def fold(tokens, base):
    ages = range(len(tokens) - 1, -1, -1)
    vectors = [CRAZY[vector(token), encode_position(base + i)] for i, token in enumerate(tokens)]
    bag = [bundle([vector(token) for token in tokens[:-2048]])] if len(tokens) > 2048 else []
    return bundle([*vectors, probe(tokens), *bag], [*map(recency, ages), 256, *[64] * len(bag)])


def sti_fold(previous, new):
    return np.clip(np.roll(previous, 1).astype(int) - 1 + new - 1, -1, 1) + 1


@functools.cache
def _items():
    return (encode_token(np.arange(50263)).astype(np.float32) - 1).T


def dots(queries):
    return ((np.asarray(queries, np.float32) - 1) @ _items()).astype(int)
