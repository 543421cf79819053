"""The commands that only read a model."""

import dataclasses
from typing import Annotated

from typer import Option

import zoey
from zoey import defaults
from zoey.cli import labels
from zoey.cli.options import Inputs, Json, Label, Model, NoProbe, Text, open_files
from zoey.cli.output import print_fields, printable, to_json
from zoey.settings import READING, Settings
from zoey.settings.options import taking
from zoey.sizes import format_size


@taking(*READING, "threads")
def evaluate(
    settings: Settings,
    model: Model,
    inputs: Inputs,
    no_probe: NoProbe = False,
    label: Label = None,
    json: Json = False,
) -> None:
    """Measure perplexity and bits per byte, or a classifier's accuracy, without learning."""
    loaded, options = zoey.load(model), {"probe": False} if no_probe else {}
    labels.refuse_no_probe(loaded, no_probe)
    with open_files(inputs, settings, [model], label) as files:
        result = loaded.eval(files, threads=settings.threads, **options)
    if json:
        print(to_json(result))
    elif isinstance(result, zoey.Accuracy):
        labels.print_accuracy(result)
    else:
        print_fields(dataclasses.asdict(result))


def predict(
    model: Model,
    text: Text,
    top: Annotated[int, Option(metavar="N", help="How many tokens to list.")] = defaults.TOP,
    json: Json = False,
) -> None:
    """List the likeliest next tokens."""
    predictions = zoey.Organism.load(model).predict(text, top)
    if json:
        print(to_json(predictions))
    else:
        for each in predictions:
            print(f"{each.probability:.6f}  {each.id:6}  {each.token!r}")


def generate(
    model: Model,
    text: Text,
    max_tokens: Annotated[int, Option(metavar="N", help="The longest completion.")] = defaults.MAX_TOKENS,
    temperature: Annotated[float, Option(metavar="T", help="Sample; 0 takes the likeliest token.")] = 0,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="Make sampling repeatable.")] = None,
    top_p: Annotated[float, Option(metavar="P", help="Sample among the likeliest that have this much together.")] = 1,
    stop: Annotated[list[str] | None, Option(metavar="TEXT", help="End before this. It may be repeated.")] = None,
    json: Json = False,
) -> None:
    """Continue a text."""
    completion = zoey.Organism.load(model).generate(
        text, max_tokens=max_tokens, temperature=temperature, seed=seed, top_p=top_p, stop=stop or ()
    )
    print(to_json(completion) if json else printable(completion.text, keep="\n\t"))


def info(model: Model, json: Json = False) -> None:
    """Show a model's size, age, digest, fullness and swarms."""
    result = zoey.load(model).info()
    if json:
        return print(to_json(result))
    if isinstance(result, zoey.ClassifierInfo):
        return labels.print_info(result)
    fields = dataclasses.asdict(result)
    del fields["agents"], fields["heads"], fields["swarm"]
    fields["size"], fields["seed"] = result.size and format_size(result.size), str(result.seed)
    fields["tokenizer"] += f" ({fields.pop('tokenizer_fingerprint')}), with {fields.pop('vocabulary'):,} ids"
    fields["shards"] = " ".join(result.shards) or None
    fields["finished"], fields["normalize"] = ("yes" if each else "no" for each in (result.finished, result.normalize))
    for name, share in result.heads.items():
        table = "token table" if name.startswith("k") else "group table"
        fields[table] = f"{fields.get(table, '')}  {name} {share:.0%}".strip()
    changed = [f"{key}={value}" for key, value in zoey.Config().changed(result.settings).differences().items()]
    fields["settings"] = " ".join(changed) or "as specified"
    print_fields(fields)
    if result.swarm:
        print("\nThe sparse map's swarm, which predicts, and the bits a token that each program saves:")
        print(*(f"{each.worth:7.3f}  {each.program}" for each in result.swarm), sep="\n")
    print("\nThe classic organism's swarm:\nagent  kind       score  program")
    for agent in result.agents:
        score = "new" if agent.score is None else f"{agent.score:.2f}"
        print(f"{agent.index:5}  {agent.kind:<9} {score:>6}  {agent.program}")
