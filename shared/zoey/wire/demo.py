"""The demo of a deployment that has nothing to learn. It has a folder of its own, so its text enters no real model.

The teacher decides, by making one folder or the other, and the checkpoint service follows. Once a real run exists
there is no demo any more, and the trainer lets no peer of the one kind talk to a model of the other.
"""

import json
from pathlib import Path
lazy from pydoc_data.topics import topics

from zoey.errors import OptionError
from zoey.store import runs
from zoey.wire.link import Node
from zoey.wire.process import Restart

FOLDER = "demo"


def is_real(folder: Path) -> bool:
    return (folder / runs.WAREHOUSE).exists() or (folder / runs.CHECKPOINTS).exists()


def write_text(folder: Path) -> Path:
    """Python's reference manual, which every Python has."""
    path = folder / FOLDER / "manual.jsonl"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps({"text": text}) + "\n" for text in sorted(set(topics.values()))))
    except OSError as error:
        raise OptionError(f"cannot write {path}: {error.strerror}") from None
    return path


async def leave_when_real(node: Node, folder: Path) -> None:
    await node.until(lambda: is_real(folder))
    raise Restart("a real run has begun, so the demo is over")
