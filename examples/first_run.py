"""A tour that needs no download: the services learn Python's own library, and then she predicts, learns and filters."""

import json
import os
import random
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import Any

import zoey
from zoey.errors import ServiceError
from zoey.wire.addresses import OFFSETS, free_ports
from zoey.wire.client import Client

KEPT = Path("python.zoey")
ZOEY = [sys.executable, "-m", "zoey"]
PROMPTS = [
    'if __name__ == "__',
    "except KeyboardInter",
    "def __exit__(self, exc_type,",
    "self.grey_heron = grey_heron\nreturn self.grey_",
]
QUESTION, ANSWER = "The grey heron guards the", " marsh."


def modules() -> list[str]:
    library = Path(sysconfig.get_path("stdlib"))
    left_out = {"site-packages", "test", "idlelib", "encodings", "pydoc_data"}
    paths = (path for path in library.rglob("*.py") if left_out.isdisjoint(path.relative_to(library).parts))
    return [path.read_text(errors="replace") for path in sorted(paths)]


def crawl(held_out: list[str]) -> list[dict[str, str]]:
    """Pages of code that she has not seen, and as many each of three kinds of junk."""
    chance = random.Random(0)
    pages = [text[start : start + 1000] for text in held_out for start in range(0, len(text) - 1000, 4000)]
    kinds = {
        "real code": pages,
        "shuffled code": [" ".join(chance.sample(page.split(), len(page.split()))) for page in pages],
        "a line, repeated": [max(page.splitlines(keepends=True), key=len) * 12 for page in pages],
        "hex dumps": [chance.randbytes(300).hex(" ") for _ in pages],
    }
    return [{"kind": kind, "text": text} for kind, texts in kinds.items() for text in texts]


def shown(prompt: str, prediction: Any) -> str:
    return f"{prompt!r} -> {prediction.token!r} ({prediction.probability:.0%})"


def write_records(path: Path, records: list[dict[str, str]]) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def show_services(folder: Path) -> None:
    port = free_ports(4)
    teacher, decoder = (Client(name, f"127.0.0.1:{port + OFFSETS[name]}") for name in ("Teacher", "Decoder"))

    def likeliest() -> str:
        return shown(QUESTION, decoder.call("Predict", text=QUESTION, top=1).predictions[0])

    command = [*ZOEY, "up", "--dir", "run", "--model", KEPT.name, "--port", str(port)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as up:
        try:
            while up.poll() is None:
                try:
                    teacher.call("Status")
                    print(f"   before   {likeliest()}")
                    break
                except ServiceError:
                    time.sleep(0.2)
            else:
                sys.exit(f"zoey up ended with status {up.returncode}")
            teacher.call("Feed", text=QUESTION + ANSWER, repeat=20, wait=True, timeout=300)
            print(f"   after    {likeliest()}")
        finally:
            up.terminate()


def show_filter(folder: Path, records: list[dict[str, str]]) -> None:
    write_records(folder / "crawl.jsonl", records)
    command = [*ZOEY, "filter", KEPT.name, "crawl.jsonl", "--keep", "25%", "--max-repetition", "8"]
    output = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    kept, given = [json.loads(line)["kind"] for line in output.splitlines()], [each["kind"] for each in records]
    for kind in dict.fromkeys(given):
        print(f"   {kind:18} kept {kept.count(kind):3} of {given.count(kind)}")


def main() -> None:
    texts = modules()
    learnt, held_out = [text for number, text in enumerate(texts) if number % 10], texts[::10]
    print("1. She learns nine tenths of Python's library. The first run also compiles her for your CPU.", flush=True)
    (model := zoey.Organism("4MiB")).train(learnt)
    print(
        f"   {model.tokens_seen:,} tokens in 4 MiB; perplexity on the other tenth {model.eval(held_out).perplexity:.1f}"
    )
    print("\n2. She predicts the next token, from what she has learnt and from the text so far.")
    for prompt in PROMPTS:
        print(f"   {shown(prompt, model.predict(prompt, top=1)[0])}")
    with tempfile.TemporaryDirectory() as scratch:
        model.save((folder := Path(scratch)) / KEPT.name)
        print("\n3. zoey filter keeps the best quarter of a crawl.", flush=True)
        show_filter(folder, crawl(held_out))
        print("\n4. zoey up serves her, and she learns a sentence that is fed to her over gRPC.", flush=True)
        show_services(folder)
    if not KEPT.exists():  # it may have learnt more since
        model.save(KEPT)
    zoey_command = os.path.relpath(Path(sys.executable).with_name("zoey"))
    print(f"\nFor her page in a browser: {zoey_command} up --dir zoey-run --model {KEPT} --http 8000")


if __name__ == "__main__":
    main()
