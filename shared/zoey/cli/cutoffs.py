"""`zoey cutoffs`."""

from typing import Annotated, Any

from typer import Option

import zoey
from zoey.cli.options import Against, By, Inputs, Json, Model, open_files
from zoey.cli.output import printable, to_json
from zoey.settings import READING, Settings
from zoey.settings.options import taking
lazy from zoey.corpus import shares
lazy from zoey.corpus.judge import Judge
lazy from zoey.corpus.rules import Rules, measure
lazy from zoey.corpus.shares import Percentile

type Table = dict[str, dict[float, Percentile]]


@taking(*READING, "threads")
def cutoffs(
    settings: Settings,
    model: Model,
    inputs: Inputs,
    against: Against = None,
    percentiles: Annotated[str, Option(metavar="A,B,...", help="From 0 to 100.")] = "1,5,10,25,50,75,90,95,99",
    examples: Annotated[int, Option(metavar="N", min=0, max=100, help="Show the start of N texts at each.")] = 0,
    by: By = None,
    sample: Annotated[int, Option(metavar="N", min=1, max=10**7, help="Texts, drawn evenly from all.")] = 10_000,
    json: Json = False,
) -> None:
    """Show percentiles of the scores, to choose filter's limits."""
    percents = _parse_percents(percentiles)
    judge = Judge(model, against, True, settings.threads, by)
    with open_files(inputs, settings, [*judge.paths]) as files:
        drawn = shares.sample(judge, files, Rules(), sample)
    tables = {
        " ".join(dict.fromkeys(filter(None, key))): table
        for key in sorted(drawn)
        if (table := shares.percentiles(drawn[key], ["perplexity", *judge.measures], percents, examples))
    }
    if not tables:
        raise zoey.InputError("the input holds no documents that can be scored; give some text")
    if json:
        plain = {name: _plain(table, bool(examples)) for name, table in tables.items()}
        return print(to_json(plain if judge.is_chosen else plain[""]))
    for name, table in tables.items():
        print(f"\n{printable(name)}\n" * bool(name), end="")
        _print(table, bool(examples))


def _parse_percents(text: str) -> list[float]:
    try:
        percents = sorted({float(each.strip().removesuffix("%")) for each in text.split(",")})
    except ValueError:
        percents = [-1]
    if not all(0 <= each <= 100 for each in percents):
        raise zoey.OptionError(f"{text!r} is not a list of percentiles; write one such as 30,99.9")
    return [int(each) if each % 1 == 0 else each for each in percents]


def _plain(table: Table, has_examples: bool) -> dict[str, Any]:
    plain: dict[str, Any] = {
        name: {percent: it.value for percent, it in column.items()} for name, column in table.items()
    }
    for name, column in table.items() if has_examples else ():
        plain.setdefault("examples", {})[name] = {
            percent: [
                {"place": it.place, "value": measure(it.verdict, name), "text": it.excerpt} for it in each.examples
            ]
            for percent, each in column.items()
        }
    return plain


def _print(table: Table, has_examples: bool) -> None:
    print("percentile" + "".join(f"{name:>12}" for name in table))
    for percent in table["perplexity"]:
        print(f"{percent:10}" + "".join(f"{column[percent].value:12.3f}" for column in table.values()))
    for name, column in table.items() if has_examples else ():
        print(f"\nBy {name}:")
        for percent, each in column.items():
            for example in each.examples:
                text = " ".join(example.excerpt.split())
                print(printable(f"{percent:10}{measure(example.verdict, name):12.3f}  {example.place}  {text}"))
