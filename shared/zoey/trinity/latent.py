"""The latent rule, this project's addition: a small number behind each codebook trit, thresholded to give the trit.

With p = softmax(15 * cosine) and e = one-hot - p, each symbol moves by rate * e * output. Each attended symbol moves
along the error vector, the sum of e * symbol, bound with the head's V and rotated back.

The roles are set, not learnt. A few dimensions hold the same beacon in every symbol, and Q and K see only those, so
each head attends to two fixed positions. With random roles, a head's second position is arbitrary, and adds noise.
"""

import numpy as np

from zoey.arrays import F32, F64, I32, I64, U64, Trits
from zoey.native.jit import i64, inline, kernel, u64
from zoey.trinity.forward import CONTEXT, FF1, FF2, HEADS, OUTPUT, K, Q, V, decode, forward, softmax, working_memory
from zoey.vsa import centered, from_planes

POSITIONS = ((7, 6), (7, 6), (7, 5))  # by head
START, THRESHOLD = 0.3, 0.15
RATES = (0.03, 0.01, 0.003)  # for each third of the epochs
ATTENDED_SHARE = 1 / 3
FOLLOWING = 0.05  # of the way to the swarm's trit, by which an outvoted latent moves each round
_NEGLIGIBLE = 1e-3  # an error too small to be worth moving a symbol for

# One +1 among -1s. Permuted by position i, its +1 lands on dimension _PEAK + i, where the other positions have -1.
_PEAK = CONTEXT - 1 - min(map(min, POSITIONS))
BEACON = np.array([2 * (i == _PEAK) for i in range(_PEAK + CONTEXT)], np.uint8)


class Latent:
    """One node's learner. What it changes, and so proposes, is the codebook."""

    def __init__(self, codebook: Trits, roles: Trits, random: np.random.Generator) -> None:
        self._latents = centered(codebook) * np.float32(START)
        self._values = centered(roles[V : 3 * HEADS : 3]).astype(np.float32)

    @staticmethod
    def prepare(codebook: Trits, roles: Trits) -> None:
        """Give a model its beacon and its roles, in place."""
        codebook[:, : len(BEACON)] = BEACON
        signs = np.where(roles[V] == 1, 2, roles[V])
        for head, positions in enumerate(POSITIONS):
            seen = _PEAK + np.array(positions)
            roles[3 * head + Q] = roles[3 * head + K] = 1
            roles[3 * head + K, seen], roles[3 * head + Q, seen] = 2, BEACON[seen - (CONTEXT - 1)]
            roles[3 * head + V] = signs
        roles[FF1] = roles[FF2] = signs

    @staticmethod
    def rate(epoch: int, epochs: int) -> float:
        return RATES[(epoch - 1) * len(RATES) // epochs]

    def learn(self, codebook: U64, roles: U64, ids: I32, samples: I64, rate: float) -> tuple[Trits, float]:
        """From the given planes, its proposal after these samples, and the sum of their losses."""
        symbols, dimensions = self._latents.shape
        work, attended = working_memory(codebook)
        scratch, errors = np.empty((2, dimensions), np.float32), np.empty(symbols)
        trits = from_planes(codebook, dimensions)
        _follow(self._latents, trits)
        loss = _learn(
            codebook, trits, roles, self._values, self._latents, ids, samples, rate, work, attended, scratch, errors
        )
        _threshold(self._latents, trits)
        return trits[:symbols], loss


@kernel
def _learn(
    codebook: U64,
    trits: Trits,
    roles: U64,
    values: F32,
    latents: F32,
    ids: I32,
    samples: I64,
    rate: float,
    work: U64,
    attended: I32,
    scratch: F32,
    errors: F64,
) -> float:
    loss, dimensions, output, error = 0.0, latents.shape[1], scratch[0], scratch[1]
    for at in samples:
        context = ids[at - CONTEXT : at]
        forward(codebook, roles, dimensions, context, work, attended)
        decode(codebook, work[OUTPUT], errors)
        loss += 1 - errors[ids[at]]
        softmax(errors)
        errors[ids[at]] -= 1
        for i in range(dimensions):
            word, bit = i >> 6, u64(i & 63)
            output[i] = i64(work[OUTPUT, 0, word] >> bit & u64(1)) + 2 * i64(work[OUTPUT, 1, word] >> bit & u64(1)) - 1
            error[i] = 0
        for symbol in range(len(errors)):
            if abs(errors[symbol]) > _NEGLIGIBLE:
                step, latent, vector = np.float32(-rate * errors[symbol]), latents[symbol], trits[symbol]
                for i in range(dimensions):
                    latent[i] += step * output[i]
                    error[i] += step * (np.float32(vector[i]) - np.float32(1))
        for head in range(HEADS):
            for position in attended[head]:
                if context[position] < len(latents):
                    _pull(latents[context[position]], error, values[head], position)
    return loss


@inline
def _pull(latent: F32, error: F32, value: F32, position: int) -> None:
    share, moved, signs = np.float32(ATTENDED_SHARE), error[position:], value[position:]
    for i in range(len(moved)):
        latent[i] += share * moved[i] * signs[i]
    for i in range(position):
        latent[len(moved) + i] += share * error[i] * value[i]


@kernel
def _threshold(latents: F32, trits: Trits) -> None:
    """Clamp to ±1, and give the trits. The beacon stays."""
    for symbol in range(len(latents)):
        latent, vector = latents[symbol, len(BEACON) :], trits[symbol, len(BEACON) :]
        for i in range(len(latent)):
            latent[i] = min(max(latent[i], np.float32(-1)), np.float32(1))
            vector[i] = _trit(latent[i])


@kernel
def _follow(latents: F32, merged: Trits) -> None:
    """Without this, honest nodes drift apart, and a few noisy ones decide their close votes."""
    for symbol in range(len(latents)):
        latent, vector = latents[symbol], merged[symbol]
        for i in range(len(latent)):
            step = np.float32(FOLLOWING) * (np.float32(START) * (np.float32(vector[i]) - np.float32(1)) - latent[i])
            latent[i] += step if _trit(latent[i]) != vector[i] else np.float32(0)


@inline
def _trit(latent: float) -> int:
    return 1 + i64(latent > np.float32(THRESHOLD)) - i64(latent < np.float32(-THRESHOLD))
