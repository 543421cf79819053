"""`zoey trinity`."""

import contextlib
import dataclasses
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import zoey
from zoey import defaults
from zoey.cli.options import Inputs, Json
from zoey.cli.output import print_fields, printable, say, to_json
from zoey.settings import Settings
from zoey.settings.command import App
from zoey.settings.options import taking
lazy from zoey.store.atomic import Writer
lazy from zoey.trinity import Epoch, Plan, Trinity, variety

app = App(help="Trinity, a character-level model of a few kilobytes.")

Model = Annotated[str, Argument(metavar="MODEL", help="A .trinity file.")]
Rule = Annotated[str, Option("--rule", metavar="RULE", help="latent, or the specification's sparse-error.")]
Dimensions = Annotated[
    int | None, Option(metavar="D", help=f"Trits in a vector, for life.  [default: {defaults.TRINITY_DIMENSIONS}]")
]
Epochs = Annotated[int, Option(metavar="N", help="The most epochs to train for.")]
Samples = Annotated[int, Option(metavar="N", help="The most samples in an epoch.")]
Patience = Annotated[int, Option(metavar="N", help="Epochs without a better eval before stopping.")]
Seed = Annotated[int, Option(metavar="N", help="Seeds the order of samples.")]
_OUTPUT = Option("-o", "--output", metavar="MODEL", help="The .trinity file to create, or to go on with.")


@app.command()
@taking("field", "format", "encoding")
def train(
    settings: Settings,
    inputs: Inputs,
    output: Annotated[Path, _OUTPUT],
    rule: Rule = "latent",
    dimensions: Dimensions = None,
    epochs: Epochs = defaults.TRINITY_EPOCHS,
    samples: Samples = defaults.TRINITY_SAMPLES,
    patience: Patience = defaults.TRINITY_PATIENCE,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Learn a text, and print the loss curve."""
    files = zoey.Files(*inputs, **settings.reading(), leave_out=[output])
    _learn(files, output, dimensions, json, rule=rule, epochs=epochs, samples=samples, patience=patience, seed=seed)


@app.command()
@taking("field", "format", "encoding")
def swarm(
    settings: Settings,
    inputs: Inputs,
    output: Annotated[Path | None, _OUTPUT] = None,
    nodes: Annotated[int, Option(metavar="N", help="Each learns its own shard.")] = 10,
    faulty: Annotated[int, Option(metavar="N", help="How many of them misbehave.")] = 0,
    fault: Annotated[
        str, Option(metavar="KIND", help="What those send: noise, or negate for the negated model.")
    ] = "negate",
    rule: Rule = "latent",
    dimensions: Dimensions = None,
    epochs: Epochs = defaults.TRINITY_EPOCHS,
    samples: Samples = defaults.TRINITY_SAMPLES,
    patience: Patience = defaults.TRINITY_PATIENCE,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Learn a text as a swarm of nodes that vote on every trit."""
    files = zoey.Files(*inputs, **settings.reading(), leave_out=[output] if output else [])
    plan = {"rule": rule, "epochs": epochs, "samples": samples, "patience": patience, "seed": seed}
    _learn(files, output, dimensions, json, nodes=nodes, faulty=faulty, fault=fault, **plan)


def _learn(files: zoey.Files, output: Path | None, dimensions: int | None, json: bool, **plan: Any) -> None:
    def show(epoch: Epoch) -> None:
        if epoch.epoch == 1:
            print("epoch   rate  train loss  eval loss  perplexity   top1")
        figures = f"{epoch.train_loss:10.3f}  {epoch.eval_loss:9.3f}  {epoch.perplexity:10.2f}  {epoch.top1:5.1%}"
        print(f"{epoch.epoch:5}  {epoch.rate:5.3f}  {figures}", flush=True)

    if output and output.suffix.lower() in (".zoey", ".json") and not output.exists():
        raise zoey.OptionError(f"{output} is a name for Zoey's models; end it with .trinity")
    with Writer(output) if output else contextlib.nullcontext() as writer:
        fresh = defaults.TRINITY_DIMENSIONS if dimensions is None else dimensions
        model = Trinity.load(output) if output and output.exists() else Trinity(fresh)
        if dimensions not in (None, model.weights.dimensions):
            raise zoey.OptionError(
                f"{output} has {model.weights.dimensions} dimensions for life; leave that option out"
            )
        report = model.train(files, Plan(**plan), None if json else show)
        if writer:
            model.save(writer)
    test = report.test
    summary = (
        f"kept epoch {report.best.epoch}; on the test part, loss {test.loss:.3f}, perplexity {test.perplexity:.2f}"
    )
    print(
        to_json(dataclasses.asdict(report) | {"test": test._asdict()}) if json else f"{summary}, top1 {test.top1:.1%}"
    )


@app.command("eval")
@taking("field", "format", "encoding")
def evaluate(
    settings: Settings,
    model: Model,
    inputs: Inputs,
    counted: Annotated[
        str | None,
        Option(
            "--train", metavar="INPUT", help="The text that the baselines count.  [default: the input's other half]"
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Measure loss, perplexity and top-1, beside chance, a unigram and a bigram."""

    def files(*paths: str) -> zoey.Files:
        return zoey.Files(*paths, **settings.reading(), leave_out=[model])

    result = Trinity.load(model).eval(files(*inputs), files(counted) if counted else None)
    if json:
        return print(to_json(result))
    fields = {name: value for name, value in vars(result).items() if name != "baselines"}
    print_fields(
        fields | {name: f"perplexity {b.perplexity:.3f}, top1 {b.top1:.3f}" for name, b in result.baselines.items()}
    )


@app.command()
def generate(
    model: Model,
    text: Annotated[str, Argument(metavar="TEXT", help="What to continue.")] = "",
    length: Annotated[int, Option(metavar="N", help="Characters to write.")] = 200,
    temperature: Annotated[float, Option(metavar="T", help="Sample; 0 takes the likeliest character.")] = 0,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="Make sampling repeatable.")] = None,
    json: Json = False,
) -> None:
    """Stream characters, then report how varied they are."""
    written = []
    for symbol in Trinity.load(model).generate(text, length, temperature, seed):
        written.append(symbol)
        if not json:
            sys.stdout.write(printable(symbol, keep="\n\t"))
            sys.stdout.flush()
    found = variety("".join(written))
    print(to_json({"text": "".join(written), **vars(found)}) if json else "", flush=True)
    if not json:
        shares = " ".join(f"{each:.2f}" for each in found.distinct)
        say(f"repetition {found.repetition:.2f}; distinct 1- to 4-grams {shares}")


@app.command()
def info(model: Model, json: Json = False) -> None:
    """Show a model's size and what its training recorded."""
    loaded = Trinity.load(model)
    shape = {
        "bytes": Path(model).stat().st_size,
        "dimensions": loaded.weights.dimensions,
        "symbols": len(loaded.weights.symbols),
    }
    if json:
        return print(to_json(shape | loaded.metadata._asdict()))
    print_fields(shape | loaded.metadata._asdict() | {"timestamp": str(loaded.metadata.timestamp)})
