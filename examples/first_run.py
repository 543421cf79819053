"""Learn the English that ships with Python, score the part held back, and complete a few prompts."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

import zoey
from zoey.text.builtin import GPT2
from zoey.wire.addresses import free_ports

KEPT = Path("manual.zoey")
PROMPTS = ["A class definition", "The return value of", "When an exception is", "What is a generator?"]


def split() -> tuple[list[str], list[str]]:
    """Topics quote one another, so repeated paragraphs go first: no held-out paragraph is also learnt."""
    seen: set[str] = set()
    documents = []
    for name in sorted(topics):
        fresh = [paragraph for paragraph in topics[name].split("\n\n") if paragraph not in seen]
        seen.update(fresh)
        if fresh:
            documents.append("\n\n".join(fresh))
    return [text for number, text in enumerate(documents) if number % 8], documents[::8]


def unigram_perplexity(learnt: list[str], held_out: list[str]) -> float:
    """Of token frequencies alone, with Witten-Bell smoothing."""
    seen, unseen = (np.concatenate([[*GPT2.encode(text), GPT2.end] for text in texts]) for texts in (learnt, held_out))
    counts = np.bincount(seen, minlength=GPT2.size)
    smoothed = counts + np.count_nonzero(counts) / GPT2.size
    return float(np.exp(-np.log(smoothed[unseen] / smoothed.sum()).mean()))


def learn(documents: list[str], folder: Path) -> zoey.Organism:
    """Through the four services, which `zoey up` starts and stops."""
    (folder / "manual.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in documents))
    options = ["--dir", "run", "--size", "1MiB", "--port", str(free_ports(4)), "--until-done"]
    command = [sys.executable, "-m", "zoey", "up", "manual.jsonl", *options]
    if subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL).returncode:
        sys.exit(1)
    return zoey.Organism.load(folder / "run")


def main() -> None:
    learnt, held_out = split()
    with tempfile.TemporaryDirectory() as folder:
        model = learn(learnt, Path(folder))
    print(f"Learnt {model.tokens_seen:,} tokens of Python's reference manual.")
    print(f"Perplexity on {len(held_out)} topics held back (lower is better):")
    print(f"  Zoey               {model.eval(held_out).perplexity:7.1f}")
    print(f"  without her probe  {model.eval(held_out, probe=False).perplexity:7.1f}")
    print(f"  a unigram          {unigram_perplexity(learnt, held_out):7.1f}")
    print("Completions:")
    for prompt in PROMPTS:
        print(f"  {prompt} | {' '.join(model.generate(prompt, max_tokens=24).text.split())}")
    if not KEPT.exists():  # it may have learnt more since
        model.save(KEPT)
    print(f"Next, try: {os.path.relpath(Path(sys.executable).with_name('zoey'))} chat {KEPT}")


if __name__ == "__main__":
    main()
