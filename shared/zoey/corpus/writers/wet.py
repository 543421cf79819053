"""WET, from WET alone."""

import gzip
from collections.abc import Sequence

from zoey.corpus.writers.base import Writer
from zoey.inputs.compression import GZIP, GZIP_LEVEL
from zoey.inputs.documents import Document
from zoey.inputs.readers.wet import WetReader


class WetWriter(Writer):
    """Readers of WARC want each record in a gzip member of its own."""

    def compress(self) -> None:
        if self.form.compression is not GZIP:
            super().compress()

    def begin(self) -> None:
        if isinstance(self.first, WetReader) and self.first.info:
            self._put(self.first.info)

    def write(self, document: Document, values: Sequence[object]) -> None:
        self._put(document.raw)

    def _put(self, record: bytes) -> None:
        record += b"\r\n\r\n"
        self.file.write(gzip.compress(record, GZIP_LEVEL, mtime=0) if self.form.compression is GZIP else record)
