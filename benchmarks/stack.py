"""The services beside `zoey train`, the latency of each decoder call, and VSA-PPL on one decoder and on two."""

import argparse
import contextlib
import itertools
import json
import lzma
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measure import ZOEY, ids_of, part, print_table, side_by_side, texts_of

from zoey.text.builtin import GPT2
from zoey.wire.addresses import OFFSETS, free_ports
from zoey.wire.client import Client

LATENCY_SECONDS = 4
WINDOWS = 12


def copies(corpus: Path, count: int, folder: Path) -> Path:
    """The training text several times, in xz. Each copy starts with a word of its own, or it would be learnt once."""
    records = "".join(json.dumps({"text": text}) + "\n" for text in texts_of(part(corpus, "train")))
    packed = lzma.compress(records.encode(), preset=1)
    (folder := folder / f"{count} copies").mkdir()
    for number in range(count):
        (folder / f"{number}.jsonl.xz").write_bytes(lzma.compress(b'{"text": "%d"}\n' % number) + packed)
    return folder


def rate_row(text: Path, tokens: int, scratch: Path) -> list[str]:
    def job(*arguments: object) -> None:
        (run := scratch / "run").mkdir()
        subprocess.run([*ZOEY, *map(str, arguments)], cwd=run, check=True, capture_output=True)
        shutil.rmtree(run)

    alone, stack = side_by_side(
        lambda: job("train", text, "-o", "model.zoey"),
        lambda: job("up", text, "--dir", ".", "--until-done", "--port", free_ports(4)),
        rounds=3,
    )
    return [f"{tokens:,}", f"{tokens / alone / 1e6:.2f}", f"{tokens / stack / 1e6:.2f}", f"{alone / stack:.0%}"]


@contextlib.contextmanager
def up(scratch: Path, decoders: int, *inputs: object) -> Iterator[tuple[Client, Client, Client, int]]:
    """The trainer, the teacher, a decoder, and the checkpoint service's port."""
    port = free_ports(3 + decoders)
    with tempfile.TemporaryDirectory(dir=scratch) as run, contextlib.ExitStack() as stack:
        command = [*ZOEY, "up", *map(str, [*inputs, "--dir", run, "--port", port, "--decoders", decoders])]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        stack.callback(process.terminate)
        assert process.stdout and process.stdout.readline()
        trainer, teacher, decoder = (
            stack.enter_context(Client(name, f"127.0.0.1:{port + OFFSETS[name]}"))
            for name in ("Trainer", "Teacher", "Decoder")
        )
        yield trainer, teacher, decoder, port + OFFSETS["Checkpoints"]


def latency_rows(endless: Path, prompts: list[str], scratch: Path) -> list[list[str]]:
    def measure(call: str) -> str:
        seconds: list[float] = []
        deadline, texts = time.perf_counter() + LATENCY_SECONDS, itertools.cycle(prompts)
        while (started := time.perf_counter()) < deadline:
            decoder.call(call, text=next(texts))
            seconds.append(time.perf_counter() - started)
        return " / ".join(f"{1000 * value:.2f}" for value in np.percentile(seconds, [50, 99]))

    calls = ("Predict", "Score", "Generate")
    with up(scratch, 1, endless) as (trainer, _, decoder, _):
        while not decoder.call("Status").tokens_seen > 1e6:
            time.sleep(0.5)
        busy = list(map(measure, calls))
        if trainer.call("Status").state != "learning":
            raise SystemExit("the corpus is too short to keep the trainer busy")
        trainer.call("Pause")
        trainer.call("Checkpoint")
        time.sleep(1)
        return [list(row) for row in zip(calls, map(measure, calls), busy, strict=True)]


def vsa_rate(decoders: int, texts: list[str], scratch: Path) -> float:
    """Tokens a second, as the trainer times each window, from its first residual to its last answer."""
    rates = []
    with up(scratch, decoders) as (trainer, teacher, *_):
        for text in texts:
            before = trainer.call("Status").classic.vsa_ppl_tokens
            teacher.call("Feed", text=text)
            while (figures := trainer.call("Status").classic).vsa_ppl_tokens == before:
                time.sleep(0.25)
            rates.append(figures.vsa_ppl_tokens_per_second)
    return statistics.median(rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with train.* and valid.*")
    corpus = parser.parse_args().corpus
    tokens, valid = len(ids_of(part(corpus, "train"))), ids_of(part(corpus, "valid"))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        rows = [rate_row(copies(corpus, count, scratch), count * tokens, scratch) for count in (1, 5)]
        print_table(["Tokens", "`zoey train`", "`zoey up`", "Share"], rows)

        prompts = [GPT2.decode(valid[start : start + 16]) for start in range(0, 16_000, 16)]
        print_table(["Call", "Idle", "While training"], latency_rows(copies(corpus, 50, scratch), prompts, scratch))

        os.environ.update(ZOEY_METRICS_EVERY="0", ZOEY_THREADS="1")
        texts = [GPT2.decode(valid[start : start + 4000]) for start in range(0, 4000 * WINDOWS, 4000)]
        one, two = (vsa_rate(decoders, texts, scratch) for decoders in (1, 2))
        print_table(["One decoder", "Two", "Ratio"], [[f"{one:,.0f}", f"{two:,.0f}", f"{two / one:.2f}"]])


if __name__ == "__main__":
    main()
