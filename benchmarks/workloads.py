"""Four kinds of request to an LLM. Those of `train` and of `valid` share no text."""

import ast
import importlib
import inspect
import itertools
from collections.abc import Iterator
from pathlib import Path

from measure import part, texts_of

import zoey

_MODULES = {
    "train": ("ftplib", "shutil", "tarfile", "inspect", "pydoc", "trace", "mimetypes", "gettext", "ipaddress", "pdb"),
    "valid": ("statistics", "difflib", "base64", "calendar", "heapq", "platform", "tempfile", "netrc", "tokenize"),
}
_EDITS = ("Rename the parameter `{}` to `given`", "Add type hints", "Raise a ValueError if `{}` is None")
_SUMMARISED = 1500  # characters


def chats(data: Path, split: str) -> Iterator[str]:
    documents = zoey.Files(part(data / "replies", split), field="messages.0.content").all_documents()
    return iter(dict.fromkeys("".join(each.parts) for each in documents))


def summaries(data: Path, split: str) -> Iterator[str]:
    long = (text for text in texts_of(part(data / "chat", split)) if len(text) > _SUMMARISED and "```" not in text)
    for text in itertools.islice(long, 0, None, 9):  # nine models answer each prompt
        yield f"Summarise this text.\n\n{text[:_SUMMARISED].rpartition('.')[0]}."


def edits(_: Path, split: str) -> Iterator[str]:
    """Of functions in Python's own library."""
    kinds = itertools.cycle(_EDITS)
    for module in _MODULES[split]:
        source = inspect.getsource(importlib.import_module(module))
        for node in ast.parse(source).body:
            if isinstance(node, ast.FunctionDef) and node.args.args:
                code = ast.get_source_segment(source, node) or ""
                if 300 < len(code) < 700:
                    edit = next(kinds).format(node.args.args[0].arg)
                    yield f"```python\n{code}\n```\n\n{edit} in this function, and give the whole function again."


def extractions(data: Path, split: str) -> Iterator[str]:
    for text in texts_of(part(data / "news", split)):
        yield (
            f"{text}\n\nWrite this news item as a JSON object with the keys "
            '"headline", "topic", "people", "places" and "summary". Answer with JSON only.'
        )


WORKLOADS = {"Open chat": chats, "Summaries": summaries, "Code edits": edits, "JSON": extractions}


def prompts(data: Path, split: str, count: int) -> dict[str, list[str]]:
    return {name: [*itertools.islice(each(data, split), count)] for name, each in WORKLOADS.items()}
