"""Every service's settings. Each is a flag, or a variable: `--peer-timeout` is `ZOEY_PEER_TIMEOUT`."""

import argparse
import ipaddress
import os
import secrets
import shlex
import socket
from pathlib import Path
from typing import Annotated, NoReturn, TypeVar, get_args, get_origin

import msgspec
from msgspec import Meta

from zoey import defaults
from zoey.errors import OptionError

MISCONFIGURED = 2  # the exit status when starting again would not help
SHORTEST_SECRET = 16
_PORT = Meta(ge=1, le=65535)
_SECONDS = Meta(gt=0, le=1e9)

Port = Annotated[int, _PORT, Meta(description="The gRPC port.")]
Folder = Annotated[str, Meta(min_length=1, description="The run's folder.")]
Demo = Annotated[
    bool, Meta(description="With nothing to learn, run a demo in DIR/demo. Teacher and checkpoint need it.")
]


class Common(msgspec.Struct, kw_only=True):
    host: Annotated[str, Meta(description="Where to listen. Beyond loopback it needs a secret.")] = "127.0.0.1"
    port: Port = defaults.PORT
    secret_file: Annotated[str, Meta(description="A file with the secret, in place of ZOEY_SECRET.")] = ""
    trusted_network: Annotated[bool, Meta(description="Listen beyond loopback with no secret.")] = False
    tls_cert: Annotated[str, Meta(description="A PEM certificate chain, to serve gRPC over TLS.")] = ""
    tls_key: Annotated[str, Meta(description="Its private key.")] = ""
    health_port: Annotated[int, Meta(ge=0, le=65535, description="Plaintext health alone; with TLS, port + 100.")] = 0
    metrics_port: Annotated[int, Meta(ge=0, le=65535, description="Serve Prometheus metrics here.")] = 0
    peer_timeout: Annotated[float, Meta(ge=1, le=3600, description="Seconds of silence that end a link.")] = 10.0
    grace: Annotated[float, _SECONDS, Meta(description="Seconds allowed for the last save after SIGTERM.")] = 25.0
    stop_with_stdin: Annotated[bool, Meta(description="Stop when standard input closes, as on SIGTERM.")] = False

    def secret(self) -> str | None:
        """The secret, if there is one. Refuses to listen beyond loopback unprotected."""
        secret = read_secret(self.secret_file)
        if not (secret or self.trusted_network or is_loopback(self.host)):
            raise OptionError(f"listening on {self.host} needs ZOEY_SECRET, --secret-file or --trusted-network")
        return secret


class Dialling(Common, kw_only=True):
    trainer: Annotated[str, Meta(description="The trainer's ZeroMQ address.")] = f"tcp://127.0.0.1:{defaults.PORT - 1}"


class TrainerSettings(Common, kw_only=True):
    link_port: Annotated[int, _PORT, Meta(description="The ZeroMQ port, for the other services.")] = defaults.PORT - 1
    link_socket: Annotated[str, Meta(description="A Unix socket's path, in place of that port.")] = ""
    size: Annotated[str, Meta(description="The model's size. Another than its own is refused.")] = ""
    default_size: Annotated[str, Meta(description="A new model's size, if --size is not given.")] = defaults.SIZE
    seed: Annotated[int | None, Meta(description="A new model's seed.")] = None
    set: Annotated[list[str], Meta(description="KEY=VALUE, a setting of a new classic organism.")] = []
    swarm_every: Annotated[int | None, Meta(description="Windows between classic steps.")] = None
    save_every: Annotated[float, _SECONDS, Meta(description="Seconds between checkpoints, at most.")] = 60.0
    publish_every: Annotated[float, _SECONDS, Meta(description="Seconds between decoders' snapshots, at most.")] = 10.0
    unsaved_limit: Annotated[float, _SECONDS, Meta(description="Seconds unsaved after which learning pauses.")] = 600.0
    metrics_every: Annotated[float, Meta(ge=0, description="Seconds between samples of VSA-PPL and blind score.")] = (
        30.0
    )


class TeacherSettings(Dialling, kw_only=True):
    port: Port = defaults.PORT + 1
    dir: Folder = defaults.RUN
    inputs: Annotated[list[str], Meta(description="Files or folders to learn.")] = []
    leave_out: Annotated[list[str], Meta(description="A file or folder within the inputs to pass over.")] = []
    lines: Annotated[bool, Meta(description="Each line of a text file is a document.")] = False
    field: Annotated[str, Meta(description="Read every input as JSON Lines, with its text in this field.")] = ""
    encoding: Annotated[str, Meta(description="The inputs' encoding.")] = defaults.ENCODING
    threads: Annotated[int | None, Meta(description="Threads that tokenize.")] = None
    warehouse_cap: Annotated[str, Meta(description="The most that the warehouse takes on disk.")] = "1GiB"
    skip_bad: Annotated[bool, Meta(description="Pass over bad records.")] = False
    allow_empty: Annotated[bool, Meta(description="An input folder may be empty.")] = False
    demo: Demo = False
    teacher_url: Annotated[str, Meta(description="A chat-completions server. Its key is ZOEY_TEACHER_KEY.")] = ""
    teacher_model: Annotated[str, Meta(description="The model to ask it for.")] = "Qwen/Qwen2.5-7B-Instruct"
    teacher_requests: Annotated[int, Meta(ge=1, le=64, description="Requests at a time.")] = 4
    teacher_max_tokens: Annotated[int, Meta(ge=1, le=32768, description="New tokens in a reply, at most.")] = 4096
    teacher_alternatives: Annotated[int, Meta(ge=0, le=20, description="Alternatives for each token.")] = 5
    teacher_timeout: Annotated[float, _SECONDS, Meta(description="Seconds of silence that end a request.")] = 300.0
    prompts: Annotated[str, Meta(description="A file with a prompt a line, in place of the built-in ones.")] = ""


class CheckpointSettings(Dialling, kw_only=True):
    port: Port = defaults.PORT + 2
    dir: Folder = defaults.RUN
    history: Annotated[str, Meta(description="A folder, s3://BUCKET/PREFIX or hf://USER/REPOSITORY.")] = ""
    history_every: Annotated[float, _SECONDS, Meta(description="Seconds between uploads.")] = 3600.0
    history_keep: Annotated[int, Meta(ge=2, le=5000, description="The most checkpoints that history keeps.")] = 48
    public: Annotated[bool, Meta(description="Allow history in a public Hub repository.")] = False
    demo: Demo = False


class DecoderSettings(Dialling, kw_only=True):
    port: Port = defaults.PORT + 3
    threads: Annotated[int | None, Meta(description="Threads for cleanup on the CPU.")] = None
    device: Annotated[str, Meta(description="For cleanup: auto, cpu, cuda or cuda:N. ROCm counts as cuda.")] = "auto"
    gpu_memory: Annotated[str, Meta(description="The most that cleanup holds on a GPU.")] = "512MiB"


Settings = TypeVar("Settings", bound=Common)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise OptionError(f"{message}; see --help")


def parse(kind: type[Settings], program: str, arguments: list[str]) -> Settings:
    """Flags win over variables. A variable that is empty counts as not set, and a list's is split like a command."""
    description = "Each flag is also a variable: --peer-timeout is ZOEY_PEER_TIMEOUT."
    parser = _Parser(program, description=description, argument_default=argparse.SUPPRESS, allow_abbrev=False)
    values: dict[str, object] = {}
    for field in msgspec.structs.fields(kind):
        inner, *notes = get_args(field.type)
        default = f" [{field.default}]" if field.default and field.default is not msgspec.NODEFAULT else ""
        flag, text, is_list = _flag(field.name), notes[-1].description + default, get_origin(inner) is list
        if field.name == "inputs":
            parser.add_argument(field.name, nargs="*", help=text)
        else:
            parser.add_argument(
                flag, action="store_true" if inner is bool else "append" if is_list else "store", help=text
            )
        if variable := os.environ.get(f"ZOEY_{field.name.upper()}"):
            values[field.name] = shlex.split(variable) if is_list else variable
    try:
        return msgspec.convert(values | vars(parser.parse_args(arguments)), kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, name = str(error).partition(" - at `$.")
        raise OptionError(f"{_flag(name.rstrip('`'))} or its variable: {problem}") from None


def flags(**values: object) -> list[str]:
    """The arguments that `parse` reads as these values. None and False are left out."""
    result = []
    for name, value in values.items():
        for each in value if isinstance(value, list) else [value]:
            if each is not None and each is not False:
                result.append(_flag(name) if each is True else f"{_flag(name)}={each}")
    return result


def read_secret(file: str | os.PathLike[str] | None) -> str | None:
    """It is never a flag, since other users can read a command line."""
    secret = read_file(file).decode(errors="replace").strip() if file else os.environ.get("ZOEY_SECRET", "").strip()
    if (file or secret) and not (len(secret) >= SHORTEST_SECRET and secret.isascii() and secret.isprintable()):
        raise OptionError(f"a secret needs {SHORTEST_SECRET} or more ASCII characters; try openssl rand -hex 32")
    return secret or None


def read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise OptionError(f"cannot read {path}: {error.strerror}") from None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def can_listen(host: str, port: int) -> bool:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, OverflowError):
        return False
    return True


def free_ports(count: int, among: range = range(30_000, 32_700)) -> int:
    """The first of some ports in a row on loopback. By default they lie below those that the system gives out."""
    while True:
        first = secrets.choice(among[:-count])
        if all(can_listen("127.0.0.1", port) for port in range(first, first + count)):
            return first


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
