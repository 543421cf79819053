"""What a model says of itself, for those who are given it."""

from msgspec import Struct, json

from zoey.errors import OptionError

ROOM = 1024  # bytes of JSON
_SYNTAX = 32  # of those, enough for its keys and punctuation


class About(Struct, frozen=True, omit_defaults=True):
    description: str = ""
    licence: str = ""

    def changed(self, description: str | None, licence: str | None) -> About:
        """None leaves one as it is."""
        new = About(
            self.description if description is None else description, self.licence if licence is None else licence
        )
        if not all(
            isinstance(each, str) and each.replace("\n", "").isprintable() for each in (new.description, new.licence)
        ):
            raise OptionError("a description and a licence are plain text, with no control character but newline")
        if len(json.encode(new)) > ROOM:
            raise OptionError(f"a description and a licence may take {ROOM - _SYNTAX} bytes together; link to the rest")
        return new
