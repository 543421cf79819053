"""Bits a byte under other tokenizers, at one size, which includes the tokenizer."""

import base64
import json
import sys
import zipfile
from pathlib import Path

from measure import BUILD, arguments, part, print_table, run

import zoey

SIZE = "16MiB"
QWEN_PACKAGE = "dashscope==1.25.23"  # its makers', which has the ranks of Qwen 2's tokens
QWEN_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def qwen() -> Path:
    """As a `tokenizer.json`. A token's merges are all the ways to make it from two others."""
    if (path := BUILD / "qwen/tokenizer.json").exists():
        return path
    run(sys.executable, "-m", "pip", "download", "--no-deps", "--dest", path.parent, QWEN_PACKAGE)
    with zipfile.ZipFile(next(path.parent.glob("*.whl"))) as wheel:
        tokens = map(base64.b64decode, wheel.read("dashscope/resources/qwen.tiktoken").split()[::2])
    hidden = [byte for byte in range(256) if not chr(byte).isprintable() or byte == ord(" ")]
    visible = {byte: 256 + place for place, byte in enumerate(hidden)}
    ranks = {token.decode("latin-1").translate(visible): rank for rank, token in enumerate(tokens)}
    halves = ((token[:cut], token[cut:]) for token in ranks for cut in range(1, len(token)))
    merges = [(left, right) for left, right in halves if left in ranks and right in ranks]
    merges.sort(key=lambda pair: (ranks[pair[0] + pair[1]], ranks[pair[0]]))
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    bytewise = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    split = {"type": "Split", "pattern": {"Regex": QWEN_PATTERN}, "behavior": "Isolated", "invert": False}
    definition = {
        "version": "1.0",
        "added_tokens": [{"id": len(ranks), "content": "<|endoftext|>", "special": True, **flags}],
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, bytewise]},
        "decoder": bytewise,
        "model": {"type": "BPE", "vocab": ranks, "merges": merges},
    }
    path.write_text(json.dumps(definition))
    return path


def main() -> None:
    corpora, rows = arguments(__doc__).parse_args().corpora, []
    tokenizers: dict[str, str | Path] = {
        "GPT-2": "gpt2",
        "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
        "Qwen 2": qwen(),
        "XLM-R": "FacebookAI/xlm-roberta-base",
        "bytes": "bytes",
    }
    for name, named in tokenizers.items():
        tokenizer, cells = zoey.Organism(SIZE, tokenizer=named).tokenizer, []
        for corpus in corpora:
            (model := zoey.Organism(SIZE, tokenizer=tokenizer)).train(part(corpus, "train"))
            results = (model.eval(part(corpus, "valid"), probe=probe) for probe in (True, False))
            cells.append(" / ".join(f"{each.bits_per_byte:.3f}" for each in results))
        rows.append([name, f"{tokenizer.size:,}", *cells])
    print_table(["Tokenizer", "Ids", *(each.name for each in corpora)], rows)


if __name__ == "__main__":
    main()
