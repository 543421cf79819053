"""`zoey score` and `zoey filter` on large files, as whole processes, beside our best KenLM pipeline."""

import functools
import itertools
import json
import os
import re
import shutil
import subprocess
import tempfile
from compression import zstd
from pathlib import Path

import debian
import kenlm_tools
import pyarrow.json
import pyarrow.parquet
from measure import ZOEY, arguments, ids_of, part, print_table, side_by_side, texts_of, trained
from run import published

LONG = 8000  # characters of a long record
LIMIT = 10**9  # of perplexity, so that both filters write all that they read
SUFFIXES = {"JSON Lines": ".jsonl", "zstd": ".jsonl.zst", "Parquet": ".parquet"}
# The text, its records, its format, and its MiB as plain JSON Lines.
CASES = [
    *(("English", "short", format, 60) for format in SUFFIXES),
    ("English", "long", "JSON Lines", 60),
    *((text, records, "JSON Lines", 60) for text in ("Go", "Russian") for records in ("short", "long")),
    *(("English", records, "JSON Lines", 1024) for records in ("short", "long")),
]


class Contest:
    """Both learn every other document of a corpus, and judge the others, repeated."""

    def __init__(self, corpus: Path, scratch: Path) -> None:
        texts, self.scratch = list(texts_of(part(corpus, "train"))), scratch
        self.unseen, ids, self.ours = texts[1::2], ids_of(texts[::2]), scratch / f"{corpus.name}.zoey"
        trained("4MiB", ids).save(self.ours)
        rows = (*published("quality"), *published("other-text"))
        (setting,) = (row["KenLM's setting"] for row in rows if (row["Corpus"], row["Size"]) == (corpus.name, "4MiB"))
        kenlm_tools.write_ids(ids, scratch / "ids")
        kenlm_tools.build(scratch / "ids", setting.strip("`"), trie := self.ours.with_suffix(".trie"))
        self.trie, self.table = trie, kenlm_tools.probing(trie)

    def written(self, records: str, format: str, size: int) -> Path:
        if records == "short":
            texts = [each for text in self.unseen for each in re.split(r"\n\s*\n|\n\.[A-Z]P\b", text) if each.strip()]
        else:
            texts = [text[start : start + LONG] for text in self.unseen for start in range(0, len(text), LONG)]
        lines = [json.dumps({"text": text}, ensure_ascii=False).encode() + b"\n" for text in texts]
        with (plain := self.scratch / "plain").open("wb") as file:
            file.writelines(itertools.takewhile(lambda _: file.tell() < size, itertools.cycle(lines)))
        path = self.scratch / f"in{SUFFIXES[format]}"
        if format == "Parquet":
            pyarrow.parquet.write_table(pyarrow.json.read_json(plain), path)
        elif format == "zstd":
            path.write_bytes(zstd.compress(plain.read_bytes()))
        else:
            plain.replace(path)
        return path

    def by_zoey(self, task: str, text: Path) -> float:
        """Returns the seconds of CPU that its first process took."""
        shutil.rmtree(output := self.scratch / "out", ignore_errors=True)
        limit = ["--max-perplexity", LIMIT] * (task == "filter")
        command = [*map(str, [*ZOEY, task, self.ours, text, "-o", f"{output}/", *limit])]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        if process.returncode:
            raise SystemExit(f"{' '.join(command)} failed")
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def by_kenlm(self, task: str, text: Path, model: Path) -> None:
        (path := self.scratch / "theirs").unlink(missing_ok=True)
        with path.open("wb") as output:
            subprocess.run(kenlm_tools.pipeline(task, text, model, LIMIT), stdout=output, check=True)

    def row(self, records: str, format: str, mebibytes: int) -> list[str]:
        starting = self.by_zoey("score", self.written(records, format, 1 << 14))
        text, is_large = self.written(records, format, mebibytes << 20), mebibytes > 100
        ours, theirs = functools.partial(self.by_zoey, text=text), functools.partial(self.by_kenlm, text=text)
        firsts = list[float]()
        score, by_trie, by_table, keep, kept_by_trie = side_by_side(
            lambda: firsts.append(ours("score")),
            lambda: theirs("score", model=self.trie),
            lambda: theirs("score", model=self.table),
            lambda: ours("filter"),
            lambda: theirs("filter", model=self.trie),
            rounds=1 if is_large else 3,
            uncounted=0,
        )
        serial = (min(firsts) - starting) / (score - starting) / (os.process_cpu_count() or 1)
        pairs = (score, by_trie), (keep, kept_by_trie), (score, by_table)
        return [*(f"{our:.1f} / {their:.1f} = **{their / our:.2f}**" for our, their in pairs), f"{serial:.0%}"]


def main() -> None:
    english = arguments(__doc__).parse_args().corpora[0]
    corpora = {"English": english, "Go": debian.corpus("go-code"), "Russian": debian.corpus("russian-manuals")}
    with tempfile.TemporaryDirectory() as scratch:
        contests = {name: Contest(corpus, Path(scratch)) for name, corpus in corpora.items()}
        rows = [
            [f"{text}, {records}, {format}, {size:,} MiB", *contests[text].row(records, format, size)]
            for text, records, format, size in CASES
        ]
    print_table(["Input", "`score`", "`filter`", "`score`, beside the probing table", "Not shared out"], rows)


if __name__ == "__main__":
    main()
