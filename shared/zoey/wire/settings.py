"""Every service's settings. Each is a flag, or a variable: `--peer-timeout` is `ZOEY_PEER_TIMEOUT`."""

from typing import Annotated

import msgspec
from msgspec import Meta

from zoey import defaults
from zoey.errors import OptionError
from zoey.wire.addresses import OFFSETS, is_loopback
from zoey.wire.secret import read_secret

MISCONFIGURED = 2  # the exit status when starting again would not help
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
    port: Port = defaults.PORT + OFFSETS["Teacher"]
    dir: Folder = defaults.RUN
    inputs: Annotated[list[str], Meta(description="Files or folders to learn.")] = []
    leave_out: Annotated[list[str], Meta(description="A file or folder within the inputs to pass over.")] = []
    lines: Annotated[bool, Meta(description="Each line of a text file is a document.")] = False
    field: Annotated[str, Meta(description="Read every input as JSON Lines, with its text in this field.")] = ""
    encoding: Annotated[str, Meta(description="The inputs' encoding.")] = defaults.ENCODING
    threads: Annotated[int | None, Meta(description="Threads that tokenize.")] = None
    warehouse_cap: Annotated[str, Meta(description="The most that the warehouse takes on disk.")] = "1GiB"
    skip_bad: Annotated[bool, Meta(description="Pass over bad records.")] = False
    if_unsure: Annotated[
        str,
        Meta(
            pattern=f"^({'|'.join(defaults.IF_UNSURE)})$",
            description="With a file that may be learnt: stop, learn or skip.",
        ),
    ] = defaults.IF_UNSURE[0]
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
    port: Port = defaults.PORT + OFFSETS["Checkpoints"]
    dir: Folder = defaults.RUN
    history: Annotated[str, Meta(description="A folder, s3://BUCKET/PREFIX or hf://USER/REPOSITORY.")] = ""
    history_every: Annotated[float, _SECONDS, Meta(description="Seconds between uploads.")] = 3600.0
    history_keep: Annotated[int, Meta(ge=2, le=5000, description="The most checkpoints that history keeps.")] = 48
    public: Annotated[bool, Meta(description="Allow history in a public Hub repository.")] = False
    demo: Demo = False


class DecoderSettings(Dialling, kw_only=True):
    port: Port = defaults.PORT + OFFSETS["Decoder"]
    threads: Annotated[int | None, Meta(description="Threads for cleanup on the CPU.")] = None
    device: Annotated[str, Meta(description="For cleanup: auto, cpu, cuda or cuda:N. ROCm counts as cuda.")] = "auto"
    gpu_memory: Annotated[str, Meta(description="The most that cleanup holds on a GPU.")] = "512MiB"
