"""The forward pass in its five stages: encode, position, attention, feed-forward, decode."""

import numpy as np

from zoey.arrays import F64, I32, U64
from zoey.native.jit import inline, kernel, u64
from zoey.trinity.planes import bind, bundle2, bundle3, dot, energy, get, permute, put

CONTEXT = 8
HEADS = 3
ROLES = ("Q0", "K0", "V0", "Q1", "K1", "V1", "Q2", "K2", "V2", "FF1", "FF2")
Q, K, V = range(3)  # a head's roles start at 3 * head
FF1, FF2 = 9, 10
SHARPNESS = 15  # probabilities are softmax(15 * cosine)
MOST_DIMENSIONS = 8192
_INVERSE_ROOTS = np.maximum(np.arange(MOST_DIMENSIONS + 1), 1) ** -0.5  # of a vector's energy

# The vectors of a pass's working memory: the context, each head's result, and the output.
RESULTS, OUTPUT, VECTORS = CONTEXT, CONTEXT + HEADS, CONTEXT + HEADS + 1


def working_memory(codebook: U64) -> tuple[U64, I32]:
    """The vectors, and the two positions that each head attends to."""
    return np.zeros((VECTORS, *codebook.shape[1:]), np.uint64), np.zeros((HEADS, 2), np.int32)


@kernel
def forward(codebook: U64, roles: U64, dimensions: int, context: I32, work: U64, attended: I32) -> None:
    """Leave the output in `work[OUTPUT]`. The codebook's last vector is all zeros, and stands for an unknown symbol."""
    place(codebook, dimensions, context, work)
    attend(roles, work, attended)
    feed_forward(roles, work)


@inline
def place(codebook: U64, dimensions: int, context: I32, work: U64) -> None:
    """Encode each symbol, and permute it by its position, 0 being the oldest."""
    for position in range(CONTEXT):
        permute(codebook[context[position]], position, dimensions, work[position])


@inline
def attend(roles: U64, work: U64, attended: I32) -> None:
    """Each head scores the last position's query against all keys, and bundles the two best values."""
    for head in range(HEADS):
        query, key, value = roles[3 * head + Q], roles[3 * head + K], roles[3 * head + V]
        result = work[RESULTS + head]
        for word in range(work.shape[2]):  # q . (x * K) is (q * K) . x, so K is bound once, and not eight times
            put(result, word, bind(bind(get(work[CONTEXT - 1], word), get(query, word)), get(key, word)))
        first = second = 0
        best = next_best = -np.inf
        for position in range(CONTEXT):
            product = size = 0
            for word in range(work.shape[2]):
                x = get(work[position], word)
                product, size = product + dot(get(result, word), x), size + energy(bind(x, get(key, word)))
            # This orders keys as their cosines do, and equal cosines give equal scores. Ties go to the later position.
            score = product * abs(product) / max(size, 1)
            second = first if score >= best else position if score >= next_best else second
            first, best, next_best = (
                position if score >= best else first,
                max(best, score),
                max(next_best, min(best, score)),
            )
        attended[head, 0], attended[head, 1] = first, second
        for word in range(work.shape[2]):
            v = get(value, word)
            put(result, word, bundle2(bind(get(work[first], word), v), bind(get(work[second], word), v)))


@inline
def feed_forward(roles: U64, work: U64) -> None:
    for word in range(work.shape[2]):
        merged = bundle3(get(work[RESULTS], word), get(work[RESULTS + 1], word), get(work[RESULTS + 2], word))
        put(work[OUTPUT], word, bundle2(merged, bind(bind(merged, get(roles[FF1], word)), get(roles[FF2], word))))


@inline
def decode(codebook: U64, output: U64, cosines: F64) -> int:
    """Fill in every symbol's cosine, and return the best symbol, the first on a tie."""
    size = 0
    for word in range(output.shape[1]):
        size += energy(get(output, word))
    best, highest = 0, -np.inf
    for symbol in range(len(cosines)):
        product = own = 0
        for word in range(output.shape[1]):
            vector = get(codebook[symbol], word)
            product, own = product + dot(get(output, word), vector), own + energy(vector)
        cosines[symbol] = value = product * _INVERSE_ROOTS[u64(own)] * _INVERSE_ROOTS[u64(size)]
        if value > highest:
            best, highest = symbol, value
    return best


@inline
def softmax(values: F64) -> None:
    """Turn cosines into probabilities, in place."""
    total = 0.0
    for i in range(len(values)):
        values[i] = np.exp(SHARPNESS * values[i])
        total += values[i]
    for i in range(len(values)):
        values[i] /= total


@kernel
def predict(codebook: U64, work: U64, probabilities: F64) -> None:
    """After `forward`."""
    decode(codebook, work[OUTPUT], probabilities)
    softmax(probabilities)


@kernel
def measure(
    codebook: U64, roles: U64, dimensions: int, ids: I32, work: U64, attended: I32, values: F64
) -> tuple[float, float, int, int]:
    """Over all ids after the first CONTEXT: the sums of 1 - cosine and of -log p, the hits, and the unknown symbols."""
    loss, nats, hits, unknown = 0.0, 0.0, 0, 0
    for at in range(CONTEXT, len(ids)):
        target = ids[at]
        if target == len(values):
            unknown += 1
            continue
        forward(codebook, roles, dimensions, ids[at - CONTEXT : at], work, attended)
        hits += decode(codebook, work[OUTPUT], values) == target
        loss += 1 - values[target]
        softmax(values)
        nats -= np.log(values[target])
    return loss, nats, hits, unknown
