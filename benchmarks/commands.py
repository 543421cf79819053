"""Commands and calls, on a tiny input and a large one, with the smallest model and a large one."""

import itertools
import json
import tempfile
import urllib.request
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from measure import ZOEY, arguments, part, print_table, repeated, run, side_by_side, texts_of
from stack import up

import zoey
from zoey.wire.addresses import free_ports
from zoey.wire.client import Client

SIZES = ("256KiB", "1GiB")
TINY = "It was a dark and stormy"
LARGE_PROMPT = 16_000  # characters, about all that the probe reads
STEPS = 500

Timings = Iterator[tuple[str, float]]


def seconds(job: Callable[[], object], rounds: int) -> float:
    return side_by_side(job, rounds=rounds)[0]


def commands(size: str, text: Path, prompt: str, model: Path) -> Timings:
    def train() -> None:
        (other := model.with_name("other.zoey")).unlink(missing_ok=True)
        run(*ZOEY, "train", text, "-o", other, "--size", size)

    def merge() -> None:
        (merged := model.with_name("merged.zoey")).unlink(missing_ok=True)
        run(*ZOEY, "merge", model, model.with_name("other.zoey"), "-o", merged)

    (reply := model.with_name("reply.txt")).write_text(prompt)
    yield "`zoey train`", seconds(train, 1)
    yield "`zoey merge`", seconds(merge, 1)
    for name, *rest in (
        ("eval", text),
        ("score", text),
        ("filter", text, "--max-perplexity", 200, "--max-repetition", 8),
        ("cutoffs", text),
        ("predict", prompt),
        ("generate", prompt),
        ("explain", prompt),
        ("info",),
        ("resize", "--size", "16MiB", "-o", model.with_name("resized.zoey"), "--force"),
    ):
        yield f"`zoey {name}`", seconds(partial(run, *ZOEY, name, model, *rest), 1)
    yield "`zoey draft`", seconds(partial(run, *ZOEY, "draft", model, reply), 1)
    yield "`zoey chat`", seconds(partial(run, *ZOEY, "chat", model, given=" ".join(prompt.split()).encode()), 1)


def classifier(size: str, text: Path, scratch: Path) -> Timings:
    def train() -> None:
        model.unlink(missing_ok=True)
        run(*ZOEY, "train", labelled, "--label", "label", "-o", model, "--size", size)

    labelled, model = scratch / "labelled.jsonl", scratch / "labels.zoey"
    records = ({"text": each, "label": n % 4} for n, whole in enumerate(texts_of(text)) for each in whole.split("\n\n"))
    labelled.write_text("".join(json.dumps(each) + "\n" for each in [*records, {"text": "Another", "label": 1}]))
    yield "`zoey train --label`", seconds(train, 1)
    yield "`zoey classify`", seconds(partial(run, *ZOEY, "classify", model, labelled), 1)


def library(prompt: str, path: Path) -> Timings:
    model = zoey.Organism.load(path)
    context, tokens = model.context(prompt), itertools.cycle(model.tokenizer.encode(prompt))
    # A model would go on from the counts of a text that it has just read, so each call's text differs at both ends.
    texts = (f"{number} {prompt}{' a' * (number % 2)}" for number in itertools.count())

    def walk() -> None:
        nonlocal context
        context.probability(token := next(tokens))
        context = context.step(token)

    calls: dict[str, Callable[[], object]] = {
        "`predict`": lambda: model.predict(next(texts)),
        "`predict`, the same text again": lambda: model.predict(prompt),
        "`distribution`": lambda: model.distribution(next(texts)),
        "`score`": lambda: model.score([prompt]),
        "`eval`": lambda: model.eval([prompt]),
        "`generate`": lambda: model.generate(next(texts)),
        "`explain`": lambda: model.explain(prompt),
        "`drafter`, and its first tree": lambda: model.drafter(next(texts)).propose(32, True),
    }
    for name, call in calls.items():
        yield name, seconds(call, 25)
    yield "`Context.probability` and `step`", seconds(repeated(walk, STEPS), 5) / STEPS


def services(size: str, prompt: str, scratch: Path) -> Timings:
    def forget() -> float:
        record = teacher.call("Feed", text=prompt, wait=True).record
        return side_by_side(partial(teacher.call, "Forget", 600, record=record, wait=True), rounds=1, uncounted=0)[0]

    def posted(route: str) -> bytes:
        body = json.dumps({"text": prompt} if route == "score" else {"prompt": prompt}).encode()
        with urllib.request.urlopen(f"http://127.0.0.1:{http}/v1/{route}", body) as reply:
            return reply.read()

    http = free_ports(1)
    with up(scratch, 1, "--size", size, "--http", http) as (trainer, teacher, decoder, store):
        yield "`Teacher.Feed`, with `wait`", seconds(partial(teacher.call, "Feed", text=prompt, wait=True), 3)
        yield (
            "`zoey pull`",
            seconds(partial(run, *ZOEY, "pull", f"127.0.0.1:{store}", "-o", scratch / "pulled.zoey", "--force"), 1),
        )
        yield "`Trainer.Status`", seconds(partial(trainer.call, "Status"), 25)
        for call in ("Predict", "Score", "Generate"):
            yield f"`Decoder.{call}`", seconds(partial(decoder.call, call, text=prompt), 25)
        yield "`Decoder.GenerateStream`", seconds(lambda: [*decoder.stream("GenerateStream", text=prompt)], 25)
        for route in ("score", "completions"):
            yield f"`POST /v1/{route}`", seconds(partial(posted, route), 25)
        yield "`Teacher.Forget`, with `wait`", forget()
        with Client("Checkpoints", f"127.0.0.1:{store}") as checkpoints:
            name = checkpoints.call("Pin").name
            yield "`Checkpoints.Pin`", seconds(partial(checkpoints.call, "Pin", name=name), 3)
        yield "`Trainer.Rollback`", seconds(partial(trainer.call, "Rollback", 600, name=name), 1)


def shown(taken: float) -> str:
    return (
        f"{taken:.2f} s"
        if taken >= 0.1
        else f"{taken * 1e3:.1f} ms"
        if taken >= 1e-3
        else f"{taken * 1e6:.{taken < 1e-5:d}f} µs"
    )


def main() -> None:
    corpus, columns = arguments(__doc__).parse_args().corpora[0], []
    prompts = [TINY, max(texts_of(part(corpus, "valid")), key=len)[:LARGE_PROMPT]]
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            (tiny := scratch / "tiny.txt").write_text(TINY)
            run(*ZOEY, "train", part(corpus, "valid"), "-o", model := scratch / "model.zoey", "--size", size)
            for text, prompt in zip((tiny, part(corpus, "train")), prompts, strict=True):
                timings = commands(size, text, prompt, model), classifier(size, text, scratch), library(prompt, model)
                columns.append(dict(itertools.chain(*timings, services(size, prompt, scratch))))
    header = ["", *(f"{size}, {kind}" for size in SIZES for kind in ("tiny", "large"))]
    print_table(header, [[name, *(shown(each[name]) for each in columns)] for name in columns[0]])


if __name__ == "__main__":
    main()
