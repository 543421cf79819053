"""The kinds of file that Zoey does not read, each with its name and what to do about it."""

import re

from zoey.inputs.containers import BadFile, Content
from zoey.store.versions import starts_a_model

_LOOKED_AT = 4096  # characters in which NULs mark a binary file
_CONVERT = "convert it to Parquet or JSON Lines"
# The first pattern that matches a file's first bytes counts.
_KINDS = {
    rb"version https://(git-lfs|hawser)\.github\.com/spec/": "a Git LFS pointer, and not the data; run git lfs pull",
    rb"PK\x03\x04.{26}(\[Content_Types\]|mimetype|_rels/|docProps/|xl/|word/)|\xd0\xcf\x11\xe0": (
        "an office document or a workbook; save it as CSV or as text"
    ),
    rb"PK\x03\x04|PK\x05\x06|7z\xbc\xaf|Rar!\x1a|.{257}ustar(\0| {2}\0)": "an archive; unpack it, and name the folder",
    rb"%PDF-": "a PDF, which is a binary file; extract its text",
    rb"\x04\x22\x4d\x18|\xff\x06\0\0sNaPpY|\x82SNAPPY\0": "compressed with LZ4 or Snappy; decompress it",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd|\x5d\0\0.\0\xff{8}": "compressed twice, or with old LZMA; decompress it",
    rb"Obj\x01": f"Avro; {_CONVERT}",
    rb"ORC[\0-\x08\x0e-\x1f]": f"ORC; {_CONVERT}",
    rb"FEA1\0": f"Feather 1, which came before Arrow; {_CONVERT}",
    rb"SQLite format 3\0": "an SQLite database; export a table as CSV",
    rb"filedesc://": "an ARC file of web pages; extract their text",
}
_ANY = re.compile(b"|".join(b"(?P<k%d>%b)" % each for each in enumerate(_KINDS)), re.DOTALL)


def refuse_foreign(content: Content) -> None:
    source = content.source
    if starts_a_model(content.head):
        raise BadFile(
            f"{source} is a model, and not text; zoey train takes a model after -o, and zoey up after --model"
        )
    if found := _ANY.match(content.head):
        raise BadFile(f"{source} is {[*_KINDS.values()][int(str(found.lastgroup)[1:])]}")
    start = content.start[:_LOOKED_AT]
    if (nuls := start.count("\0")) and (nuls > max(len(start) // 4, 4) or "\ufffd" in start[:-1]):
        raise BadFile(f"{source} is a binary file; leave it out, or if it is UTF-16 or UTF-32, name its --encoding")
