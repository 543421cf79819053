"""The services that the gateway calls."""

import asyncio
import itertools
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from google.protobuf.json_format import MessageToDict

from zoey import defaults
from zoey.errors import ServiceError
from zoey.settings import Settings
from zoey.wire.addresses import OFFSETS
from zoey.wire.client import AsyncClient

_STATUS_SECONDS = 3.0


class Callees:
    def __init__(self, settings: Settings) -> None:
        self._security, self._turns = (settings.secret_file, settings.tls_ca), itertools.count()
        self._trainer = AsyncClient("Trainer", settings.call_trainer, *self._security)
        self._teacher = AsyncClient("Teacher", settings.call_teacher, *self._security)
        self._store = AsyncClient("Checkpoints", settings.call_checkpoint, *self._security)
        self.find_decoders(settings)

    def find_decoders(self, settings: Settings) -> None:
        servers = settings.call_decoder or [f"127.0.0.1:{defaults.PORT + OFFSETS['Decoder']}"]
        self._decoders = [AsyncClient("Decoder", server, *self._security) for server in servers]

    async def decode(self, name: str, **fields: Any) -> AsyncGenerator[Any]:
        """A call's one or more replies. Decoders take turns, and one that is not there is passed over."""
        decoders, first, has_begun = self._decoders, next(self._turns), False
        for attempt in range(len(decoders)):
            try:
                async with aclosing(decoders[(first + attempt) % len(decoders)].replies(name, **fields)) as replies:
                    async for reply in replies:
                        has_begun = True
                        yield reply
                return
            except ServiceError as error:
                if has_begun or error.code != "UNAVAILABLE" or attempt == len(decoders) - 1:
                    raise

    async def ask_decoder(self, name: str, **fields: Any) -> Any:
        return await _only(self.decode(name, **fields))

    async def status(self) -> dict[str, Any]:
        """The services' statuses and the list of checkpoints, each in gRPC's JSON form, or as `{"error": cause}`."""

        async def asked(client: AsyncClient, name: str) -> dict[str, Any]:
            try:
                reply = await _only(client.replies(name, timeout=_STATUS_SECONDS))
            except ServiceError as error:
                return {"error": str(error)}
            return MessageToDict(reply, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)

        calls = {
            "trainer": asked(self._trainer, "Status"),
            "teacher": asked(self._teacher, "Status"),
            "checkpoint": asked(self._store, "Status"),
            "kept": asked(self._store, "List"),
        }
        return dict(zip(calls, await asyncio.gather(*calls.values()), strict=True))


async def _only(replies: AsyncGenerator[Any]) -> Any:
    (reply,) = [reply async for reply in replies]
    return reply
