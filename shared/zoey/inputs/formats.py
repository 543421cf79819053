"""Which format a file has. Its content decides where that is plain, and otherwise its name."""

import json
import re
from collections.abc import Sequence
from pathlib import PurePath

from zoey.defaults import FORMATS
from zoey.errors import OptionError
from zoey.inputs import dialects
from zoey.inputs.compression import BY_SUFFIX, plain_name
from zoey.inputs.containers import BadFile, Content
from zoey.inputs.foreign import refuse_foreign

SUFFIXES = {
    **dict.fromkeys([".jsonl", ".ndjson", ".jl", ".jsonlines", ".ldjson"], "jsonl"),
    ".json": "json",
    ".csv": "csv",
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    **dict.fromkeys([".wet", ".warc"], "wet"),
    **dict.fromkeys([".parquet", ".parq", ".pq"], "parquet"),
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], "arrow"),
}
COLUMNAR = ("parquet", "arrow")
TITLES = {"wet": "WET", "parquet": "Parquet", "arrow": "Arrow"}  # of the formats that have a signature
_SIGNATURES = re.compile(
    rb"(?P<parquet>PAR1(?=[\0-\x08\x15]))|(?P<arrow>ARROW1\0\0|\xff{4}..[\0-\x0f]\0)|(?P<wet>WARC/\d\.\d+\r?\n)",
    re.DOTALL,
)
# What a rotation, a split or an editor adds to a name: a.jsonl.1, a.jsonl-00000-of-00004, a.jsonl.txt.
_ADDED = re.compile(r"([-._]\d+|-of-\d+)*(\.txt)?$")
_LINES_SEEN = 20
_ARRAY = re.compile(r'\s*\[\s*([{"\[\]]|$)')
_OPENS = re.compile(r'\s*(\{\s*"|\[\s*(\[\s*)?\{\s*"|\[\s*")')
_OBJECT_LINE = re.compile(r'\ufeff?\s*\{\s*".*\}\s*')


def checked(format: str, option: str) -> str:
    format = format.lower()
    if (format := SUFFIXES.get(f".{format}", "text" if format == "txt" else format)) not in FORMATS:
        raise OptionError(f"{option} takes {', '.join(FORMATS[:-1])} or {FORMATS[-1]}, not {format!r}")
    return format


def named(name: PurePath) -> str | None:
    """The format that a name gives."""
    plain = plain_name(name).name.lower()
    stem = plain if plain.rpartition(".")[2].isalpha() and not plain.endswith(".txt") else _ADDED.sub("", plain, 1)
    return SUFFIXES.get(stem[stem.rfind(".") :])


def choose(content: Content, asked: str | None, fields: Sequence[str], is_cut: bool) -> str:
    """`asked` overrides the choice. `is_cut` says that text is to be cut into lines or paragraphs."""
    source, by_name = content.source, asked or named(content.source.relative)
    signed = found.lastgroup if (found := _SIGNATURES.match(content.head)) else None
    if signed and (asked in (None, signed) or signed in COLUMNAR):
        if asked not in (None, signed):
            raise BadFile(f"{source} is {TITLES[signed]}, and not {asked}; leave --format out")
        return signed
    refuse_foreign(content)
    if asked == "text":
        return asked
    if asked in ("json", "jsonl") or (not asked and _is_json(content)):
        return _json_or_lines(content) if asked != "jsonl" else asked
    if by_name in TITLES:
        raise BadFile(f"{source} is cut off or not {TITLES[by_name]}; copy it again, or name its --format")
    if by_name:
        return _json_or_lines(content) if by_name.startswith("json") else by_name
    if delimiter := dialects.delimiter_of_table(content, fields, needs_header=is_cut):
        return "tsv" if delimiter == "\t" else "csv"
    if (suffix := source.relative.suffix.lower()) in BY_SUFFIX and not content.compression:
        raise BadFile(f"{source} is cut off or not {suffix}; copy it again, or rename it")
    if fields:
        return "jsonl" if content.start.lstrip()[:1] in "{[" else "csv"
    return "text"


def _is_json(content: Content) -> bool:
    """Prose may well begin with a bracket, or quote some JSON."""
    if '{"' not in content.start and not _OPENS.match(content.start):
        return False
    lines = [line for line in content.start.split("\n", _LINES_SEEN)[:_LINES_SEEN] if line.strip()]
    objects = [_OBJECT_LINE.fullmatch(line) for line in lines]
    if sum(map(bool, objects)) > len(lines) / 2:
        return True
    return bool(_OPENS.match(content.start) and _first_value(content) is not None)


def _json_or_lines(content: Content) -> str:
    if _ARRAY.match(content.start):
        return "json"
    return "json" if re.search("[\r\n]", _first_value(content) or "") else "jsonl"


def _first_value(content: Content) -> str | None:
    """The JSON that the file starts with, or as much as its head holds. None if something else is there."""
    text = content.start.lstrip()
    try:
        end = json.JSONDecoder().raw_decode(text)[1]
    except json.JSONDecodeError as error:
        return (
            text.rstrip()
            if is_unfinished(error) and not text.rstrip().endswith(("}", "]") * content.is_short)
            else None
        )
    except RecursionError, ValueError:
        return None
    return text[:end] if re.match(r"[ \t]*([\r\n{\[]|$)", text[end:]) else None


def is_unfinished(error: json.JSONDecodeError) -> bool:
    """More text might mend it. The longest thing that can be cut in two is a pair of escapes."""
    return error.msg.startswith("Unterminated") or len(error.doc) - error.pos <= len(r"\ud83d\ude00")
