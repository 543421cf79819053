"""Bits a byte beside a compressor and a small neural model. Needs pyppmd, torch and transformers."""

import math
from pathlib import Path

import kenlm_tools
import numpy as np
import pyppmd
import torch
import transformers
from measure import arguments, ids_of, part, print_table, trained

from zoey.arrays import Tokens
from zoey.defaults import SIZE
from zoey.sizes import parse_size
from zoey.text.builtin import GPT2

PIECES, LENGTH = 24, 1000  # GPT-2 reads 1024 tokens at most, and only some hundreds a second
ORDERS, LARGE = (3, 4, 6, 8, 16), 1 << 30


def pieces(ids: Tokens) -> list[Tokens]:
    """Evenly spread, and each a document: up to LENGTH tokens, and end-of-text."""
    spans = [ids[start : start + LENGTH] for start in np.linspace(0, len(ids) - LENGTH, PIECES, dtype=int)]
    parts = [max(np.split(span, np.flatnonzero(span == GPT2.end) + 1), key=len) for span in spans]
    return [np.append(each[each != GPT2.end], np.uint32(GPT2.end)) for each in parts]


def as_bytes(ids: Tokens) -> bytes:
    return b"".join(GPT2.token_bytes[token] or b"\0" for token in ids.tolist())


def ppmd_bits(train: bytes, text: bytes, memory: int) -> int:
    """What the text adds to the compressed training text, at the best order."""

    def size(data: bytes, order: int) -> int:
        encoder = pyppmd.Ppmd8Encoder(order, memory, pyppmd.PPMD8_RESTORE_METHOD_CUT_OFF)
        return len(encoder.encode(data) + encoder.flush())

    return min(8 * (size(train + text, order) - size(train, order)) for order in ORDERS)


def gpt2_bits(documents: list[Tokens]) -> float:
    model, nats = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2").eval(), 0.0
    for document in documents:
        ids = torch.tensor([[GPT2.end, *document.tolist()]])
        with torch.inference_mode():
            nats += model(ids, labels=ids).loss.item() * len(document)
    return nats / math.log(2)


def row(corpus: Path) -> list[str]:
    train, documents = ids_of(part(corpus, "train")), pieces(ids_of(part(corpus, "valid")))
    ids, model = np.concatenate(documents), trained(SIZE, train)
    text, peer = as_bytes(ids), kenlm_tools.best(kenlm_tools.trials(train, ids), SIZE)
    perplexities = [
        *(model.eval([ids], probe=probe).perplexity for probe in (True, False)),
        peer.perplexity if peer else math.nan,
    ]
    bits = [
        *(len(ids) * math.log2(each) for each in perplexities),
        *(ppmd_bits(as_bytes(train), text, memory) for memory in (parse_size(SIZE), LARGE)),
        gpt2_bits(documents),
    ]
    return [corpus.name, *(f"{each / (len(text) - len(documents)):.3f}" for each in bits)]


def main() -> None:
    header = ["Corpus", "Zoey", "Zoey, no probe", "KenLM", f"PPMd, {SIZE}", "PPMd, 1GiB", "GPT-2 small"]
    print_table(header, [row(corpus) for corpus in arguments(__doc__).parse_args().corpora])


if __name__ == "__main__":
    main()
