"""KenLM's programs and module, built from its source package on PyPI. That needs cmake, a C++ compiler and Boost."""

import functools
import hashlib
import importlib.util
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measure import BUILD, run
from numpy.typing import NDArray

from zoey.arrays import Tokens
from zoey.sizes import parse_size
from zoey.text.builtin import GPT2, RANKS

VERSION = "0.3.0"
FOLDER = BUILD / "kenlm"
MEMORY = "500M"  # lmplz is slower with much less, and with much more
SETTINGS = [
    *(f"-o 2 --prune 0 {prune}" for prune in (0, 1, 4)),
    *(f"-o 3 --prune 0 {prune}" for prune in ("0 0", "0 1", "0 3", "1 1", "1 2", "2 3", "3 5", "4 7", "7 15")),
    *(f"-o 4 --prune 0 {prune}" for prune in ("0 1", "0 2", "0 3", "1 1", "1 2", "1 3", "2 2")),
    *(f"-o 5 --prune 0 {prune}" for prune in ("0 0 1", "0 1", "1 1", "1 2", "2 3", "7 15")),
]
# For more tokens than this, none of those fits the sizes that are compared.
LARGE = 10**7
LARGE_SETTINGS = [
    *(f"-o 3 --prune 0 {prune}" for prune in ("3 7", "20 40", "36 72", "45 90")),
    *(f"-o 4 --prune 0 {prune}" for prune in ("3 7 12", "45 90 140", "55 110 170")),
    *(
        f"-o 5 --prune 0 {prune}"
        for prune in ("3 8 14 20", "3 9 15 22", "4 10 18 26", "50 110 180 250", "60 130 210 300")
    ),
]


class Trial(NamedTuple):
    perplexity: float
    size: int
    setting: str


def write_ids(ids: Tokens, path: Path) -> None:
    path.write_bytes(_lines(ids))


def build(text: Path, setting: str, model: Path) -> None:
    """Estimate a model over GPT-2's whole vocabulary, and pack it as an 8-bit trie."""
    arpa = model.with_suffix(".arpa")
    common = ["--discount_fallback", "--vocab_pad", GPT2.size, "-S", MEMORY, "-T", model.parent]
    run(program("lmplz"), *setting.split(), *common, "--text", text, "--arpa", arpa)
    run(program("build_binary"), "-q", 8, "-b", 8, "-a", 22, "trie", arpa, model)


def pipeline(task: str, *arguments: object) -> list[str]:
    """The command that runs KenLM from text."""
    return [*map(str, [sys.executable, Path(__file__).with_name("kenlm_pipeline.py"), task, RANKS, *arguments])]


def probing(trie: Path) -> Path:
    """The model that `build` made, as a probing table."""
    run(program("build_binary"), "probing", trie.with_suffix(".arpa"), table := trie.with_suffix(".probing"))
    return table


def kept(train: Tokens, setting: str) -> Path:
    """A trie, which is built only once."""
    model = FOLDER / "models" / hashlib.sha256(train.tobytes() + setting.encode()).hexdigest()[:16]
    if not model.exists():
        model.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=model.parent) as scratch:
            write_ids(train, text := Path(scratch, "ids"))
            build(text, setting, Path(scratch, "trie"))
            Path(scratch, "trie").rename(model)
    return model


def trials(train: Tokens, valid: Tokens) -> list[Trial]:
    models = {setting: kept(train, setting) for setting in (LARGE_SETTINGS if len(train) > LARGE else SETTINGS)}
    return [
        Trial(10 ** (sum(losses(model, valid)) / len(valid)), model.stat().st_size, setting)
        for setting, model in models.items()
    ]


def best(trials: list[Trial], size: str) -> Trial | None:
    return min((each for each in trials if each.size <= parse_size(size)), default=None)


def losses(model: Path, ids: Tokens) -> list[float]:
    """Each document's -log10 probability."""
    report = run(program("query"), "-v", "sentence", model, given=_lines(ids))
    return [-float(total) for total in re.findall(rb"Total: (\S+)", report)]


def query_seconds(model: Path, ids: Tokens) -> float:
    """As `kenlm_benchmark` times one thread, on ids that it has already looked up, and without loading."""
    numbered = run(program("kenlm_benchmark"), "-v", "-m", model, given=_lines(ids))
    report = run(program("kenlm_benchmark"), "-q", "-t", 1, "-b", len(ids) + 1, "-m", model, given=numbered)
    return float(re.findall(rb"Excluding load, CPU: (\S+)", report)[0])


def _lines(ids: Tokens) -> bytes:
    """One document a line. KenLM's end of sentence stands for end-of-text."""
    return "".join(_names()[ids].tolist()).encode()


@functools.cache
def _names() -> NDArray[np.object_]:
    return np.array([*(f"{token} " for token in range(GPT2.end)), "\n"], object)


@functools.cache
def program(name: str) -> Path:
    if not (path := _source() / "build/bin" / name).exists():
        print(f"building KenLM's {name} in {FOLDER}", file=sys.stderr)
        run("cmake", "-S", _source(), "-B", _source() / "build", "-DCMAKE_BUILD_TYPE=Release")
        run("cmake", "--build", _source() / "build", "-j", os.cpu_count(), "--target", name)
    return path


def _source() -> Path:
    if not (source := FOLDER / f"kenlm-{VERSION}").exists():
        download = "pip", "download", "--no-deps", "--no-binary=kenlm", f"kenlm=={VERSION}"
        run(sys.executable, "-m", *download, "-d", FOLDER)
        shutil.unpack_archive(FOLDER / f"kenlm-{VERSION}.tar.gz", FOLDER)
    return source


def install_module() -> None:
    """The C++ that it ships for Python no longer compiles, so Cython makes that anew."""
    if not importlib.util.find_spec("kenlm"):
        run(sys.executable, "-m", "cython", "--cplus", "-2", _source() / "python/kenlm.pyx")
        run(sys.executable, "-m", "pip", "install", _source())


if __name__ == "__main__":
    install_module()
