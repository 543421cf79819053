"""Plain text, which has no place for added fields."""

import codecs
from collections.abc import Sequence

from zoey.corpus.writers.base import Writer, encoded
from zoey.errors import InputError
from zoey.inputs.documents import Document


class TextWriter(Writer):
    """One whole file."""

    def compress(self) -> None:
        """Not before there is text, so that nothing at all is written for a file that is dropped."""

    def write(self, document: Document, values: Sequence[object]) -> None:
        super().compress()
        self.file.write(codecs.BOM_UTF8 * self.first.content.has_bom)
        self.file.writelines(map(encoded, document.raw))


class LineWriter(Writer):
    """Lines or paragraphs, with the line ends of the first input."""

    def begin(self) -> None:
        self._line_end = self.first.content.line_end if self.form.sources == {self.form.format} else "\n"
        self._between = ""

    def write(self, document: Document, values: Sequence[object]) -> None:
        text = "".join(document.parts)
        if self.form.format == "paragraphs":
            text, self._between = self._between + text.replace("\n", self._line_end), self._line_end
        elif "\n" in text:
            raise InputError(
                f"{document.place} has several lines, and plain text has one a document; use --output-format jsonl"
            )
        self.file.write(encoded(text + self._line_end))
