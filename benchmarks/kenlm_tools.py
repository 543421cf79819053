"""KenLM's own programs, built from its source package on PyPI. The build needs cmake, a C++ compiler and Boost."""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from zoey.arrays import Tokens
from zoey.text.tokenizer import END_OF_TEXT, VOCABULARY

VERSION = "0.3.0"
FOLDER = Path(__file__).parents[1] / "build" / "kenlm"
MEMORY = "500M"  # lmplz is slower with much less, and with much more


def write_ids(ids: Tokens, path: Path) -> None:
    """One document a line. KenLM's end of sentence stands for end-of-text."""
    path.write_text((" " + " ".join(map(str, ids.tolist()))).replace(f" {END_OF_TEXT}", "\n"))


def build(text: Path, setting: str, model: Path) -> None:
    """Estimate a model over GPT-2's whole vocabulary, and pack it as an 8-bit trie."""
    arpa = model.with_suffix(".arpa")
    common = ["--discount_fallback", "--vocab_pad", VOCABULARY, "-S", MEMORY, "-T", model.parent]
    _run(_program("lmplz"), *setting.split(), *common, "--text", text, "--arpa", arpa)
    _run(_program("build_binary"), "-q", 8, "-b", 8, "-a", 22, "trie", arpa, model)


def perplexity(model: Path, text: Path) -> float:
    report = _run(_program("query"), "-v", "summary", model, given=text.read_text())
    return float(re.findall(r"including OOVs:\s*(\S+)", report)[0])


def losses(model: Path, text: Path) -> list[float]:
    """Each line's -log10 probability."""
    report = _run(_program("query"), "-v", "sentence", model, given=text.read_text())
    return [-float(total) for total in re.findall(r"Total: (\S+)", report)]


@functools.cache
def _program(name: str) -> Path:
    source = FOLDER / f"kenlm-{VERSION}"
    if not (source / "build/bin" / name).exists():
        print(f"building KenLM's {name} in {FOLDER}", file=sys.stderr)
        if not source.exists():
            _run(
                sys.executable,
                "-m",
                "pip",
                "download",
                "--no-deps",
                "--no-binary=kenlm",
                f"kenlm=={VERSION}",
                "-d",
                FOLDER,
            )
            shutil.unpack_archive(FOLDER / f"kenlm-{VERSION}.tar.gz", FOLDER, filter="data")
        _run("cmake", "-S", source, "-B", source / "build", "-DCMAKE_BUILD_TYPE=Release")
        _run("cmake", "--build", source / "build", "-j", os.cpu_count(), "--target", name)
    return source / "build/bin" / name


def _run(*command: object, given: str = "") -> str:
    done = subprocess.run(list(map(str, command)), input=given, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    return done.stdout
