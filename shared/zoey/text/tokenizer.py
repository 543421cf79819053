"""Finding a tokenizer: by what a user names, or by what a file or a message carries."""

import codecs
import os
import re
import textwrap
from pathlib import Path

from msgspec.structs import replace
lazy from huggingface_hub import hf_hub_download

from zoey.errors import OptionError, brief
from zoey.text.builtin import BUILT_IN
from zoey.text.codec import Tokenizer, TokenizerId
from zoey.text.huggingface import LARGEST_JSON, LARGEST_PACKED, JsonTokenizer, unpacked
from zoey.text.normalizing import Normalizing

type Named = str | os.PathLike[str] | Tokenizer

_FILE = "tokenizer.json"
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(?<!\.json)")


def open_tokenizer(named: Named, at_hand: Tokenizer | None = None) -> Tokenizer:
    """`gpt2`, `bytes`, a `tokenizer.json` or its folder, or the name of a model on the Hugging Face Hub.

    A model's own is `at_hand`. If it has that name and there is no such file, it stands in for the original.
    """
    if isinstance(named, Tokenizer):
        return named
    if not isinstance(named, str | os.PathLike) or not named:
        raise OptionError(f"give a tokenizer as a Hub name or a path; save another library's as a {_FILE}")
    if named in BUILT_IN:
        return BUILT_IN[named]
    path = Path(named) / _FILE if Path(named).is_dir() else Path(named)
    name = path.absolute().parent.name if path.name == _FILE else path.name.removesuffix(".json")  # and no path
    if at_hand and at_hand.id.name in (named, name) and not path.exists():
        return at_hand
    if isinstance(named, str) and not Path(named).exists() and _HUB_NAME.fullmatch(named):
        path, name = _downloaded(named), named
    try:
        with path.open("rb") as file:
            json = file.read(LARGEST_JSON).removeprefix(codecs.BOM_UTF8)
            if file.read(1):
                raise ValueError(f"it has over {LARGEST_JSON >> 20} MiB")
        tokenizer = JsonTokenizer(json, "".join(filter(str.isprintable, name))[:200] or _FILE)
    except OSError as error:
        raise OptionError(f"cannot read the tokenizer {path}: {error.strerror}; name a {_FILE}") from None
    except (ValueError, RecursionError) as error:
        raise OptionError(f"cannot use {path} as a tokenizer: {error}; name a model's {_FILE}") from None
    return next((each for each in BUILT_IN.values() if each.id.matches(tokenizer.id)), tokenizer)


def carried(named: TokenizerId, packed: bytes) -> Tokenizer:
    """From a file or a message. Raises ValueError with what is wrong."""
    if len(packed) > LARGEST_PACKED:
        raise ValueError(f"its tokenizer takes over {LARGEST_PACKED >> 20} MiB")
    if named.normalizes:
        return Normalizing(carried(replace(named, normalizes=False), packed))
    if packed:
        return unpacked(named, packed)
    if built_in := next((each for each in BUILT_IN.values() if each.id.matches(named)), None):
        return built_in
    raise ValueError(f"it lacks its tokenizer, {named}")


def _downloaded(repository: str) -> Path:
    try:
        return Path(hf_hub_download(repository, _FILE))
    except Exception as error:  # the client passes on whatever the network causes
        cause = textwrap.shorten(brief(error), 120, placeholder="...")
        raise OptionError(
            f"there is no file {repository}, and the Hub gave no {_FILE} for that name ({cause}); "
            f"check the name, or give the path of a {_FILE}"
        ) from None
