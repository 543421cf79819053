"""The classic organism's settings. They default to the specification, and a model keeps its own for life."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from zoey.errors import OptionError

Reach = Annotated[int, Meta(ge=0, le=4096)]
Share = Annotated[float, Meta(ge=0, le=1)]
Agents = Annotated[int, Meta(ge=0, le=64)]


class _Part(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Heads(_Part, frozen=True):
    """How many of a window's last tokens each head of the dense map writes. 0 turns a head off, for reading too."""

    unigram: Reach = 4096
    k1: Reach = 2048
    k2: Reach = 2048
    k3: Reach = 512
    skip4: Reach = 256
    skip8: Reach = 256
    skip16: Reach = 256
    surface: Reach = 128
    surface2: Reach = 128


class MakeUp(_Part, frozen=True):
    """The agents beside the two in Malbolge."""

    brainfuck: Agents = 3
    dsl: Agents = 27


class Gates(_Part, frozen=True):
    """What an agent's output must pass to be folded into the swarm's memory."""

    hit_mass: Share = 0.0005  # at least
    wrong_pressure: Share = 0.012  # at most
    rank: Annotated[int, Meta(ge=0, le=1 << 16)] = 96  # at most
    margin: Annotated[float, Meta(ge=0, le=100)] = 1.0  # below the step's best score, at most


class Mutation(_Part, frozen=True):
    window: Annotated[int, Meta(ge=1, le=1 << 30)] = 100  # steps over which an agent is judged
    weak: Annotated[float, Meta(ge=0, lt=1)] = 0.5  # the share of each kind that is replaced; 0 freezes the swarm
    edits: Annotated[int, Meta(ge=1, le=100)] = 2  # to a strong agent's program, at most


class Config(_Part, frozen=True):
    """
    >>> Config().changed({"heads.k3": 0, "gates.rank": "50"}).gates.rank
    50
    """

    heads: Heads = Heads()
    swarm: MakeUp = MakeUp()
    gates: Gates = Gates()
    mutation: Mutation = Mutation()

    def settings(self) -> dict[str, Any]:
        """Every value, by a key such as `heads.k3`."""
        return {
            f"{part}.{name}": value for part, each in msgspec.to_builtins(self).items() for name, value in each.items()
        }

    def differences(self) -> dict[str, Any]:
        """The settings that are not the specification's."""
        usual = Config().settings()
        return {key: value for key, value in self.settings().items() if value != usual[key]}

    def changed(self, settings: Overrides) -> Config:
        """A copy with other values, which may be given as text."""
        parts, known = msgspec.to_builtins(self), self.settings()
        for key, value in (settings.settings() if isinstance(settings, Config) else settings).items():
            if key not in known:
                raise OptionError(f"there is no setting {key!r}; choose from {', '.join(known)}")
            part, name = key.split(".")
            parts[part][name] = value
        try:
            return msgspec.convert(parts, Config, strict=False)
        except msgspec.ValidationError as error:
            raise OptionError(f"bad setting: {str(error).replace('$.', '')}") from None


Overrides = Config | Mapping[str, object]


def parse_settings(pairs: Sequence[str]) -> dict[str, str]:
    """Settings as they are typed: KEY=VALUE."""
    if malformed := [pair for pair in pairs if "=" not in pair]:
        raise OptionError(f"{malformed[0]!r} is not a setting; write one such as --set heads.k3=0")
    settings: dict[str, str] = {}
    for key, _, value in (pair.partition("=") for pair in pairs):
        if settings.setdefault(key, value) != value:
            raise OptionError(f"--set gives {key} twice; give it once")
    return settings
