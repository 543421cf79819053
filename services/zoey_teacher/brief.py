"""What a live teacher is asked, and how much: its options, as `Teacher.Configure` has changed them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from zoey.hashes import short_hash
from zoey.settings import Settings
from zoey_teacher.notes import Note
from zoey_teacher.prompts import BuiltIn, read_prompts

_NAME, _ACCOUNT = ".configured", ".spent"


class _Changed(msgspec.Struct, frozen=True):
    value: Any
    option: int  # a hash of the option that it replaced. It lapses when that changes, so the later word holds.


class _Account(msgspec.Struct, frozen=True):
    budget: int | None = None
    spent: int = 0


class Brief:
    """One thread at a time may use it."""

    def __init__(self, settings: Settings, warehouse: Path, salt: int) -> None:
        self._own_prompts = read_prompts(Path(settings.prompts)) if settings.prompts else BuiltIn(salt)
        self._options = {
            "prompts": self._own_prompts if settings.prompts else None,
            "system_prompt": settings.system_prompt,
            "temperature": settings.teacher_temperature,
            "token_budget": settings.token_budget,
        }
        self._hashes = {name: short_hash(value) for name, value in self._options.items()}
        self._changes = Note(warehouse / _NAME, dict[str, _Changed], {})
        if lapsed := [name for name, each in self._changes.value.items() if each.option != self._hashes.get(name)]:
            self._changes.write({name: each for name, each in self._changes.value.items() if name not in lapsed})
        self._account = Note(warehouse / _ACCOUNT, _Account, _Account())
        self._open_account(anew=False)

    def _value(self, name: str) -> Any:
        return changed.value if (changed := self._changes.value.get(name)) else self._options[name]

    @property
    def prompts(self) -> Sequence[str] | BuiltIn:
        return self._value("prompts") or self._own_prompts

    @property
    def system_prompt(self) -> str:
        return self._value("system_prompt")

    @property
    def temperature(self) -> float | None:
        return self._value("temperature")

    @property
    def tokens_left(self) -> int | None:
        account = self._account.value
        return None if account.budget is None else max(account.budget - account.spent, 0)

    def change(self, values: dict[str, Any], reset: bool, under_way: int) -> None:
        """A new budget pays for the tokens that requests `under_way` may still write."""
        changes = {name: _Changed(value, self._hashes[name]) for name, value in values.items()}
        self._changes.write(changes if reset else self._changes.value | changes)
        self._open_account(anew="token_budget" in values, spent=under_way)

    def spend(self, tokens: int) -> None:
        """A request is paid for in full before it is sent, so no crash overruns the budget.

        What it did not use is given back afterwards, as negative `tokens`.
        """
        if (account := self._account.value).budget is not None:
            self._account.write(replace(account, spent=max(account.spent + tokens, 0)))

    def _open_account(self, anew: bool, spent: int = 0) -> None:
        if anew or self._value("token_budget") != self._account.value.budget:
            self._account.write(_Account(self._value("token_budget"), spent))
