"""`zoey draft`."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

import zoey
from zoey.cli.options import Json, Model, open_files
from zoey.cli.output import say, to_json
from zoey.errors import InputError
from zoey.parallel import thread_count
from zoey.settings import READING, Settings
from zoey.settings.options import taking
lazy from zoey.drafting.drafter import CHAIN_TOKENS, TREE_TOKENS
lazy from zoey.drafting.replay import replayed
lazy from zoey.inputs.chats import Turn
lazy from zoey.inputs.records import BadRecord

_ADVICE = "name the prompt and then the reply, as in --field request.messages --field response.choices"


@taking(*READING, "threads")
def draft(
    settings: Settings,
    model: Model,
    logs: Annotated[list[str], Argument(metavar="LOG", help="Saved chats that the model has not learnt.")],
    limit: Annotated[int, Option(metavar="N", min=1, help="The most chats to replay.")] = 500,
    json: Json = False,
) -> None:
    """Replay an LLM's replies, and count the tokens a step that drafting would give."""
    organism = zoey.Organism.load(model)
    if len(settings.field) > 1:
        say(f"taking the last field, {settings.field[-1]!r}, as the reply")
    with _advising(), open_files(logs, settings, [model]) as files:
        chats = (chat for chat in _chats(files) if any(turn.is_reply for turn in chat))
        result = replayed(
            itertools.islice(chats, limit), organism.drafter, organism.tokenizer, thread_count(settings.threads)
        )
        if next(chats, None):
            say(f"replayed only the first {limit:,} chats; --limit takes more")
    if not result.replies:
        raise InputError(f"the logs hold no reply of an assistant; {_ADVICE}")
    rows = {
        "tree": (f"Zoey, a tree of up to {TREE_TOKENS}", result.tree),
        "chain": (f"Zoey, a chain of up to {CHAIN_TOKENS}", result.chain),
        "prompt_lookup": (f"Prompt lookup, up to {CHAIN_TOKENS}", result.prompt_lookup),
    }
    if json:
        each = {
            key: {"tokens_per_step": it.tokens_per_step, "drafted_per_step": it.drafted_per_step}
            for key, (_, it) in rows.items()
        }
        whole = {
            "replies": result.replies,
            "tokens": result.tree.tokens,
            "tokens_per_step": result.tree.tokens_per_step,
        }
        return print(to_json(whole | each))
    print(f"replies: {result.replies:,}, tokens: {result.tree.tokens:,}\n\n{'':24}  tokens a step  drafted a step")
    for name, tally in rows.values():
        print(f"{name:24}  {tally.tokens_per_step:13.2f}  {tally.drafted_per_step:14.1f}")


@contextlib.contextmanager
def _advising() -> Iterator[None]:
    """Replace the readers' advice on --field. It lists fields by their length, and here the last is the reply."""
    try:
        yield
    except InputError as error:
        if "--field" in str(error):
            raise InputError(f"{str(error).partition('; ')[0]}; {_ADVICE}") from None
        raise


def _chats(files: zoey.Files) -> Iterator[list[Turn]]:
    """A text without roles or fields is one reply."""
    for source in files.listing():
        for document in files.documents(source, keeping="records"):
            if document.reader.format in ("text", "lines", "paragraphs", "wet"):
                yield [Turn(text, True)] if (text := "".join(document.parts)) else []
                continue
            try:
                yield document.reader.fields.turns_of(document.reader.record(document))
            except BadRecord as error:  # in a field that holds no text for other commands
                document.reader.bad(error, document.number, document.raw)
