"""The peers' jobs as their users would write them, each a whole process on JSON Lines. It imports nothing of Zoey's."""

import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_MARK = re.compile(r"([.,!?;:()\"'/])")
Records = list[dict[str, Any]]

_THREADS = 12  # with fewer, fastText 0.9.3 leaves a part of its vectors uninitialised


def records(path: str) -> Records:
    with Path(path).open() as file:
        return [*map(json.loads, file)]


def write(chosen: Iterable[dict[str, Any]]) -> None:
    sys.stdout.writelines(json.dumps(each, ensure_ascii=False) + "\n" for each in chosen)


def best(pool: Records, losses: list[float], share: str) -> Records:
    return [pool[each] for each in sorted(range(len(pool)), key=losses.__getitem__)[: round(len(pool) * float(share))]]


def words(text: str) -> str:
    """As fastText's tutorial prepares a text."""
    return " ".join(_MARK.sub(r" \1 ", text.lower()).split())


def fasttext_train(train: str, model: str, setting: str) -> None:
    import fasttext

    options = json.loads(setting)
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"__label__{each['label']} {words(each['text'])}\n" for each in records(train))
        file.flush()
        cutoff = options.pop("cutoff", 0)
        trained = fasttext.train_supervised(file.name, verbose=0, thread=_THREADS, **options)
        if cutoff:
            trained.quantize(file.name, cutoff=cutoff, retrain=True, qnorm=True, thread=_THREADS)
        trained.save_model(model)


def fasttext_classify(model: str, inputs: str) -> None:
    import fasttext

    pool = records(inputs)
    labels, chances = fasttext.load_model(model).predict([words(each["text"]) for each in pool])
    write(
        each | {"predicted": label.removeprefix("__label__"), "confidence": float(chance)}
        for each, (label,), (chance,) in zip(pool, labels, chances, strict=True)
    )


def fasttext_keep(train: str, inputs: str, share: str, setting: str) -> Records:
    import fasttext

    with tempfile.NamedTemporaryFile() as model:
        fasttext_train(train, model.name, setting)
        labels, chances = fasttext.load_model(model.name).predict([words(each["text"]) for each in records(inputs)])
    losses = [
        (1 if label != "__label__good" else -1) * chance for (label,), (chance,) in zip(labels, chances, strict=True)
    ]
    return best(records(inputs), losses, share)


def kenlm_losses(good: list[str], texts: list[str], lmplz: str, pieces: int, order: int) -> list[float]:
    """Over a SentencePiece model of the good text, as in cc_net."""
    import kenlm
    import sentencepiece

    with tempfile.TemporaryDirectory() as scratch:
        options: dict[str, Any] = {"vocab_size": pieces, "hard_vocab_limit": False, "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(good), model_prefix=f"{scratch}/sp", **options)
        split = sentencepiece.SentencePieceProcessor(f"{scratch}/sp.model").encode
        lines = "".join(" ".join(each) + "\n" for each in split(good, out_type=str))
        command = [lmplz, "-o", str(order), "--discount_fallback", "-S", "100M", "--arpa", f"{scratch}/arpa"]
        subprocess.run(command, input=lines.encode(), capture_output=True, check=True)
        score = kenlm.Model(f"{scratch}/arpa").score
        return [-score(" ".join(each)) / (len(each) + 1) for each in split(texts, out_type=str)]


def kenlm_keep(good: str, inputs: str, share: str, lmplz: str, pieces: str) -> Records:
    texts = [each["text"] for each in records(good)], [each["text"] for each in records(inputs)]
    return best(records(inputs), kenlm_losses(*texts, lmplz, int(pieces), 5), share)


def dsir_keep(good: str, inputs: str, share: str, buckets: str) -> Records:
    from data_selection import HashedNgramDSIR

    with tempfile.TemporaryDirectory() as scratch:
        dsir = HashedNgramDSIR(
            [inputs], [good], f"{scratch}/cache", num_proc=2, num_buckets=int(buckets), min_example_length=0
        )
        dsir.fit_importance_estimator(num_tokens_to_fit="all")
        dsir.compute_importance_weights()
        dsir.resample(f"{scratch}/out", round(len(records(inputs)) * float(share)), f"{scratch}/more", top_k=True)
        return [each for path in Path(scratch, "out").glob("*.jsonl") for each in records(str(path))]


def by_line(keep: str, train: str, inputs: str, *options: str) -> Records:
    """One of those three on every line, and then the records with the lines that it kept."""
    pool, kept = records(inputs), defaultdict[int, list[str]](list)
    with tempfile.NamedTemporaryFile("w") as file:
        for page, record in enumerate(pool):
            lines = enumerate(record["text"].splitlines())
            file.writelines(json.dumps({"at": [page, number], "text": line}) + "\n" for number, line in lines)
        file.flush()
        for line in sorted(globals()[keep](train, file.name, *options), key=lambda line: line["at"]):
            kept[line["at"][0]].append(line["text"])
    return [pool[page] | {"text": "\n".join(lines)} for page, lines in kept.items()]


if __name__ == "__main__":
    write(globals()[sys.argv[1]](*sys.argv[2:]) or [])
