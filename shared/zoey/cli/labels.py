"""What `train`, `eval`, `info` and `explain` do with a classifier."""

import dataclasses

import zoey
from zoey.cli.display import Display
from zoey.cli.output import print_fields, printable, say
from zoey.settings import Settings
from zoey.sizes import format_size


def train(
    model: zoey.Classifier, files: zoey.Files, output: str, settings: Settings, passes: int | None, save_every: float
) -> None:
    def show(progress: zoey.Learnt) -> None:
        if display.due:
            display.show(progress.fraction, f"{progress.documents:,} documents", "")

    if settings.tokenizer or settings.seed is not None:
        say("a classifier reads characters and draws no lots, so --tokenizer and --seed change nothing")
    before = model.info().documents_seen if model.labels else 0
    try:
        with Display() as display:
            done = model.train(
                files, passes=passes, if_unsure=settings.if_unsure, save_every=save_every, on_progress=show
            )
    except KeyboardInterrupt, SystemExit:
        if (seen := model.info().documents_seen) > before:
            say(f"stopped, and saved {output} at {seen:,} documents")
        raise
    whole = f"{done.documents_seen:,} in all, with {len(model.labels):,} labels"
    print(printable(f"{output}: learnt {done.documents:,} documents in {done.seconds:.1f} s; {whole}"))


def refuse_no_probe(model: zoey.Organism | zoey.Classifier, no_probe: bool) -> None:
    if no_probe and isinstance(model, zoey.Classifier):
        raise zoey.OptionError("a classifier has no probe; leave --no-probe out")


def print_accuracy(result: zoey.Accuracy) -> None:
    print_fields({"documents": result.documents, "accuracy": result.accuracy, "confidence": result.confidence})
    print("\ndocuments  accuracy  precision  label")
    for name, each in result.labels.items():
        accuracy, precision = ("-" if share is None else f"{share:.3f}" for share in (each.accuracy, each.precision))
        print(f"{each.documents:9,}  {accuracy:>8}  {precision:>9}  {printable(name)}")


def print_info(result: zoey.ClassifierInfo) -> None:
    fields = dataclasses.asdict(result) | {"size": format_size(result.size), "labels": len(result.labels)}
    fields["weights"] = ", ".join(f"{family} {weight:.2f}" for family, weight in result.weights.items())
    fields["shards"], fields["finished"] = " ".join(result.shards) or None, "yes" if result.finished else "no"
    print_fields(fields)
    print("\ndocuments  label")
    for name, documents in result.labels.items():
        print(f"{documents:9,}  {printable(name)}")


def print_reasons(reasons: zoey.Reasons) -> None:
    print(printable(f"{reasons.predicted}, with a confidence of {reasons.confidence:.3f}"))
    print(printable(f"  bits  for it, against {reasons.runner_up}"))
    print(f"{reasons.prior:6.2f}  (how common the labels are)")
    for word in reasons.words:
        print(f"{word.bits:6.2f}  {printable(word.text)}")
