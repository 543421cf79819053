"""WET: the text of crawled pages, in WARC records. A page's `raw` is its record's bytes."""

import base64
import hashlib
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

lazy from warcio.recordloader import ArcWarcRecordLoader
lazy from warcio.statusandheaders import StatusAndHeadersParser, StatusAndHeadersParserException

from zoey.inputs import records
from zoey.inputs.containers import HEAD, UNDECODABLE, BadFile, Content
from zoey.inputs.documents import Document, Reader, Task
from zoey.inputs.records import BadRecord

_FIELDS = {
    "url": "WARC-Target-URI",
    "date": "WARC-Date",
    "id": "WARC-Record-ID",
    "language": "WARC-Identified-Content-Language",
}
_HEADERS = re.compile(rb".*?\n[ \t\r]*\n", re.DOTALL)


class WetReader(Reader):
    def __init__(self, content: Content, format: str, task: Task) -> None:
        super().__init__(content, format, task)
        self.info = b""  # the record that describes the file
        self._records = self._split()
        self._first = next(self._records, None)  # so that a WARC of another kind is refused at once

    def read(self) -> Iterator[Document]:
        number, page = 0, self._first
        while page:
            number, (headers, head, body) = number + 1, page
            fields = {name: value for name, header in _FIELDS.items() if (value := headers.get_header(header))}
            try:
                fields["text"] = body.decode(self.content.encoding)
                text = self.fields.text_of(fields)
            except (UnicodeError, BadRecord) as error:
                if self.dealer.takes(""):
                    yield from self.bad(error if isinstance(error, BadRecord) else UNDECODABLE, number, head + body)
            else:
                if self.dealer.takes(text):
                    yield Document([text], self, number, fields, head + body, self.dealer.shard)
            page = next(self._records, None)

    def raw_with(self, document: Document, path: records.Path, text: str) -> bytes:
        if path != ["text"]:
            raise BadRecord("only the text of a page can be changed; leave --field out")
        head, body = _HEADERS.match(document.raw)[0], text.encode()  # type: ignore[index]
        digest = b"sha1:" + base64.b32encode(hashlib.sha1(body, usedforsecurity=False).digest())
        head = re.sub(rb"(?im)^(Content-Length:[ \t]*)\d+", rb"\g<1>%d" % len(body), head)
        return re.sub(rb"(?im)^(WARC-(?:Block|Payload)-Digest:[ \t]*)\S+", rb"\g<1>" + digest, head) + body

    def as_it_came(self, document: Document) -> Iterable[str]:
        return [document.raw.decode(errors="surrogateescape")]

    def _split(self) -> Iterator[tuple[Any, bytes, bytes]]:
        """Each page's headers, their bytes, and its own.

        warcio's iterator takes a cut file for a whole one, so it is given one record's headers at a time.
        """
        parser, stream = StatusAndHeadersParser(ArcWarcRecordLoader.WARC_TYPES), self.content.stream
        while head := stream.readline(HEAD):
            if head.isspace():
                continue
            while len(head) < HEAD and (line := stream.readline(HEAD)):
                head += line
                if line.isspace():
                    break
            try:
                headers = parser.parse(io.BytesIO(head))
                if (length := int(headers.get_header("Content-Length", ""))) < 0:
                    raise ValueError
            except StatusAndHeadersParserException, ValueError:
                raise self._damaged() from None
            if (kind := headers.get_header("WARC-Type")) not in ("conversion", "warcinfo"):
                what = "metadata (WAT)" if kind == "metadata" else "pages as they were fetched, with their HTML"
                raise BadFile(f"{self.file} is a WARC of {what}; use the crawl's WET files, or extract the text")
            if length > records.LONGEST:
                raise BadFile(f"{self.file}: {records.too_large(f'{records.LONGEST:,} bytes')}")
            if len(body := stream.read(length)) < length:
                raise self._damaged()
            if kind == "conversion":
                yield headers, head, body
            else:
                self.info = self.info or head + body

    def _damaged(self) -> BadFile:
        return BadFile(f"{self.file} is cut off or damaged (a record does not have its stated length); copy it again")
