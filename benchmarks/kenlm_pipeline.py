"""KenLM behind orjson and gigatoken, on all cores, as quick as we can make it. It imports nothing of Zoey's.

kenlm_pipeline.py ids RANKS TEXT IDS.txt           the input of lmplz
kenlm_pipeline.py score RANKS TEXT TRIE            each record with its perplexity, on stdout
kenlm_pipeline.py filter RANKS TEXT TRIE LIMIT     the records whose perplexity is within a limit

TEXT is JSON Lines, which may be in zstd, or Parquet. The output has the same form.
"""

import gc
import multiprocessing
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
lazy from compression import zstd

lazy from pyarrow import parquet

os.environ["OPENBLAS_NUM_THREADS"] = "1"
gc.disable()

import gigatoken  # noqa: E402
import kenlm  # noqa: E402
import numpy as np  # noqa: E402
import orjson  # noqa: E402

BLOCK, ROWS = 1 << 20, 2048  # what a worker takes at once
END, MARK = 50256, "<|the end of a record|>"

task, ranks, source, target, *limit = sys.argv[1:]
encode = gigatoken.Tokenizer.from_tiktoken(ranks, "gpt2", {MARK: END}).encode
# KenLM reads words. With every id's name padded to one width, spelling them all out is one lookup.
names = np.array([*(b"%-6d" % token for token in range(END)), b"     \n"], "S6")
model: Any = None if task == "ids" else kenlm.Model(target)


def spelt(texts: list[str]) -> bytes:
    return names.take(encode(MARK.join(texts) + MARK)).tobytes()


def perplexities(texts: list[str]) -> list[float]:
    score = model.score
    return [10 ** (-score(each) / (len(each) // 6 + 1)) for each in spelt(texts).split(b"\n")[:-1]]


def of_lines(block: bytes) -> bytes:
    lines = block.splitlines()
    texts = [orjson.loads(line)["text"] for line in lines]
    if task == "ids":
        return spelt(texts)
    scored = zip(lines, perplexities(texts), strict=True)
    if task == "score":
        done = b"".join([b'%b, "perplexity": %b}\n' % (line[:-1], orjson.dumps(each)) for line, each in scored])
    else:
        done = b"".join([line + b"\n" for line, each in scored if each <= float(limit[0])])
    return zstd.compress(done) if source.endswith(".zst") else done


def blocks() -> Iterator[bytes]:
    with zstd.open(source) if source.endswith(".zst") else Path(source).open("rb") as file:
        while block := file.read(BLOCK):
            yield block + file.readline()


def of_rows(batch: Any) -> Any:
    found = perplexities(batch["text"].to_pylist())
    if task == "score":
        return batch.append_column("perplexity", found)
    return batch.filter(np.less_equal(found, float(limit[0])))


with multiprocessing.get_context("fork").Pool() as pool:
    if source.endswith(".parquet"):
        batches = pool.imap(of_rows, parquet.ParquetFile(source).iter_batches(ROWS))
        with parquet.ParquetWriter(sys.stdout.buffer, (first := next(batches)).schema) as writer:
            writer.write_batch(first)
            for batch in batches:
                writer.write_batch(batch)
    else:
        with Path(target).open("wb") if task == "ids" else sys.stdout.buffer as output:
            output.writelines(pool.imap(of_lines, blocks()))
