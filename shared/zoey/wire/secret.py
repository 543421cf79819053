"""Reading the secret, and the files of keys and certificates."""

import hmac
import os
from pathlib import Path

from zoey.errors import OptionError
from zoey.settings import Settings
from zoey.wire.addresses import is_loopback

SHORTEST_SECRET = 16


def service_secret(settings: Settings) -> str | None:
    """The secret, if there is one. Refuses to listen beyond loopback unprotected."""
    secret = read_secret(settings.secret_file)
    if not (secret or settings.trusted_network or is_loopback(settings.host)):
        raise OptionError(f"listening on {settings.host} needs ZOEY_SECRET, --secret-file or --trusted-network")
    return secret


def read_secret(file: str | os.PathLike[str] | None) -> str | None:
    """It is never a flag, since other users can read a command line."""
    secret = read_file(file).decode(errors="replace").strip() if file else os.environ.get("ZOEY_SECRET", "").strip()
    if (file or secret) and not (len(secret) >= SHORTEST_SECRET and secret.isascii() and secret.isprintable()):
        raise OptionError(f"a secret needs {SHORTEST_SECRET} or more ASCII characters; try openssl rand -hex 32")
    return secret or None


def bears(authorization: str, secret: str) -> bool:
    """Whether a header is `Bearer SECRET`."""
    scheme, _, token = authorization.partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(token.encode(errors="replace"), secret.encode())


def read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise OptionError(f"cannot read {path}: {error.strerror}") from None
