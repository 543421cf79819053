"""Each format beside plain JSON Lines: the time of `zoey train` and `zoey filter`, and memory at two sizes."""

import gzip
import itertools
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measure import ZOEY, arguments, part, print_table, run, side_by_side, texts_of

RECORDS = 100_000  # in the large input; the small one has a tenth
SHORTEST = 200  # characters of a record
NAMES = {
    "JSON Lines": "a.jsonl",
    "with gzip": "a.jsonl.gz",
    "with zstd": "a.jsonl.zst",
    "JSON array": "a.json",
    "CSV": "a.csv",
    "TSV": "a.tsv",
    "WET": "a.wet",
    "WET with gzip": "a.wet.gz",
    "Parquet": "a.parquet",
    "Arrow": "a.arrow",
    "`--lines`": "lines.txt",
    "`--paragraphs`": "paragraphs.txt",
}
KEEP_ALL = ["--max-perplexity", "inf"]
# A child's ru_maxrss can be its parent's.
WITH_PEAK = "import atexit, zoey.cli; atexit.register(lambda: print(open('/proc/self/status').read())); zoey.cli.main()"


def write_inputs(folder: Path, texts: list[str], model: Path) -> None:
    folder.mkdir()
    rows = [{"url": f"http://example.org/{number}", "text": text} for number, text in enumerate(texts)]
    (source := folder / "a.jsonl").write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    (folder / "lines.txt").write_text("\n".join(texts))
    (folder / "paragraphs.txt").write_text("\n\n".join(texts))
    header = "WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Target-URI: {url}\r\nContent-Length: {0}\r\n\r\n{text}\r\n\r\n"
    pages = [header.format(len(row["text"].encode()), **row).encode() for row in rows]
    (folder / "a.wet").write_bytes(b"".join(pages))
    (folder / "a.wet.gz").write_bytes(b"".join(map(gzip.compress, pages)))
    for name in NAMES.values():
        if not (folder / name).exists():
            run(*ZOEY, "filter", model, source, *KEEP_ALL, "-o", folder / name)


def peak(command: list[object], path: Path, output: Path) -> int:
    """Run a command anew, and return the most MiB that it held."""
    shutil.rmtree(output.parent, ignore_errors=True)
    cut = [f"--{path.stem}"] if path.suffix == ".txt" else []
    printed = run(sys.executable, "-c", WITH_PEAK, *command, path, *cut, "-o", output)
    return int(printed.partition(b"VmHWM:")[2].split()[0]) >> 10


def main() -> None:
    corpus = arguments(__doc__).parse_args().corpora[0]
    paragraphs = (" ".join(each.split()) for text in texts_of(part(corpus, "train")) for each in text.split("\n\n"))
    texts = list(itertools.islice(itertools.cycle(each for each in paragraphs if len(each) >= SHORTEST), RECORDS))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        run(*ZOEY, "train", part(corpus, "valid"), "-o", model := scratch / "model.zoey")
        write_inputs(small := scratch / "small", texts[: RECORDS // 10], model)
        write_inputs(large := scratch / "large", texts, model)
        columns = []
        commands: list[Callable[[Path], int]] = [
            partial(peak, ["train"], output=scratch / "out/model.zoey"),
            partial(peak, ["filter", model, *KEEP_ALL], output=scratch / "out/kept"),
        ]
        for command in commands:
            times = side_by_side(*(partial(command, large / name) for name in NAMES.values()), rounds=1)
            columns.append([f"{each:.2f} s, **{each / times[0]:.2f}**" for each in times])
            columns.append([f"{command(small / name)} / {command(large / name)}" for name in NAMES.values()])
        sizes = [f"{(large / name).stat().st_size / 1e6:.0f}" for name in NAMES.values()]
    header = ["Format", "MB", "`zoey train`", "MiB to train", "`zoey filter`", "MiB to filter"]
    print_table(header, [list(row) for row in zip(NAMES, sizes, *columns, strict=True)])


if __name__ == "__main__":
    main()
