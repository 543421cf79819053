"""Every setting of the commands and the services, declared once. Each takes some of them, by name, as its options."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from zoey import defaults


def _option(metavar: str, description: str, *also: str) -> Meta:
    """A setting's flag is its name with dashes. It may `also` have others."""
    return Meta(description=description, extra={"metavar": metavar, "also": also})


def _switch(description: str) -> Meta:
    return _option("", description)


_Port = Annotated[int, Meta(ge=1, le=65535)]
_PortOrNone = Annotated[int, Meta(ge=0, le=65535)]
_Seconds = Annotated[float, Meta(gt=0, le=1e9)]


class Settings(Struct, kw_only=True, frozen=True):
    # A model. None leaves it as it is, or gives a new one the default.
    size: Annotated[
        str | None,
        _option("SIZE", f"256KiB to 4GiB.  [default: {defaults.SIZE}; {defaults.TAUGHT_SIZE} with a live teacher]"),
    ] = None
    tokenizer: Annotated[
        str | None, _option("FILE|NAME", "For life: a tokenizer.json, a name on the Hub, or bytes.  [default: gpt2]")
    ] = None
    half_life: Annotated[
        str | None, _option("TOKENS", "For life: let text fade to half its weight after so many, such as 3M.")
    ] = None
    normalize: Annotated[bool, _switch("For life: let neither whitespace nor the form of accents count.")] = False
    seed: Annotated[int | None, _option("N", "The model's seed for life.  [default: 0]")] = None
    set: Annotated[list[str], _option("KEY=VALUE", "A setting of the classic organism, for life.")] = []
    swarm_every: Annotated[
        int | None, _option("N", f"Windows between a .zoey model's classic steps.  [default: {defaults.SWARM_EVERY}]")
    ] = None

    # Its inputs
    inputs: Annotated[list[str], _option("INPUT", "Files or folders to learn.")] = []
    lines: Annotated[bool, _switch("Each line of a text file is a document.")] = False
    paragraphs: Annotated[bool, _switch("Each paragraph of a text file is a document.")] = False
    field: Annotated[
        list[str],
        _option("NAME", "Where a record's text is, such as a.b, or 2 for a column. Repeat it to join fields."),
    ] = []
    format: Annotated[str | None, _option("KIND", f"Read every file as this: {', '.join(defaults.FORMATS)}.")] = None
    encoding: Annotated[str, _option("NAME", "The inputs' encoding.")] = defaults.ENCODING
    skip_bad: Annotated[bool, _switch("Report bad records and files, and go on.")] = False
    shard: Annotated[str, _option("I/N", "Take every Nth document of each file, with I from 0.")] = "0/1"
    shard_by: Annotated[str, _option("WHAT", "What shards take: each document, or each whole file.")] = "document"
    if_unsure: Annotated[
        str, _option("WHAT", "If the model cannot tell whether it has learnt a file: stop, learn or skip.")
    ] = defaults.IF_UNSURE[0]
    threads: Annotated[int | None, _option("N", "Threads to use; results are the same.  [default: cores, up to 8]")] = (
        None
    )

    # Any service
    host: Annotated[str, _option("ADDRESS", "Where to listen; beyond loopback it needs a secret.")] = "127.0.0.1"
    port: Annotated[
        _Port | None,
        _option("N", f"The trainer has {defaults.PORT}; teacher, checkpoint and decoders count up from it."),
    ] = None
    secret_file: Annotated[str, _option("FILE", "A file with the secret, in place of ZOEY_SECRET.")] = ""
    trusted_network: Annotated[bool, _switch("Listen beyond loopback with no secret.")] = False
    tls_cert: Annotated[str, _option("FILE", "A PEM certificate chain, to serve gRPC over TLS.")] = ""
    tls_key: Annotated[str, _option("FILE", "Its private key.")] = ""
    health_port: Annotated[_PortOrNone, _option("N", "Plaintext health alone; with TLS, port + 100.")] = 0
    metrics_port: Annotated[
        _PortOrNone, _option("N", "For Prometheus. Under zoey up, the services count up from it.")
    ] = 0
    peer_timeout: Annotated[float, Meta(ge=1, le=3600), _option("SECONDS", "Silence that ends a link.")] = 10.0
    grace: Annotated[_Seconds, _option("SECONDS", "Time allowed for the last save after SIGTERM.")] = 25.0
    stop_with_stdin: Annotated[bool, _switch("Stop when standard input closes, as on SIGTERM.")] = False

    # The trainer
    link_port: Annotated[_Port, _option("N", "The ZeroMQ port, for the other services.")] = defaults.PORT - 1
    link_socket: Annotated[str, _option("PATH", "A Unix socket, in place of that port.")] = ""
    default_size: Annotated[str, _option("SIZE", "A new model's size, if --size is not given.")] = defaults.SIZE
    resize: Annotated[bool, _switch("If the run's model has another size than --size, resize it.")] = False
    save_every: Annotated[_Seconds, _option("SECONDS", "Time between checkpoints, at most.")] = 60.0
    publish_every: Annotated[_Seconds, _option("SECONDS", "Time between decoders' snapshots, at most.")] = 10.0
    unsaved_limit: Annotated[_Seconds, _option("SECONDS", "Time unsaved after which learning pauses.")] = 600.0
    metrics_every: Annotated[float, Meta(ge=0), _option("SECONDS", "Between samples of VSA-PPL and blind score.")] = (
        30.0
    )

    # The others
    trainer: Annotated[str, _option("ADDRESS", "The trainer's ZeroMQ address.")] = (
        f"tcp://127.0.0.1:{defaults.PORT - 1}"
    )
    dir: Annotated[str, Meta(min_length=1), _option("DIR", "The run's folder.")] = defaults.RUN
    demo: Annotated[bool, _switch("With nothing to learn, run a demo in DIR/demo. Teacher and checkpoint need it.")] = (
        False
    )

    # A teacher
    leave_out: Annotated[list[str], _option("PATH", "A file or folder within the inputs to pass over.")] = []
    held_out: Annotated[list[str], _option("INPUT", "Text to score at each checkpoint, and never to learn.")] = []
    watch_every: Annotated[_Seconds, _option("SECONDS", "Time between looks for new and grown files.")] = 5.0
    allow_empty: Annotated[bool, _switch("An input folder may be empty.")] = False
    warehouse_cap: Annotated[str, _option("SIZE", "The most that the warehouse takes on disk.")] = "1GiB"
    teacher_url: Annotated[
        str, _option("URL", "Learn from this chat-completions server. Its key is ZOEY_TEACHER_KEY.", "--teacher")
    ] = ""
    teacher_model: Annotated[str, _option("NAME", "The model to ask it for.")] = "Qwen/Qwen2.5-7B-Instruct"
    prompts: Annotated[str, _option("FILE", "What to ask it, a prompt a line, in place of the built-in ones.")] = ""
    system_prompt: Annotated[str, _option("TEXT", "What to tell it before each prompt.")] = ""
    teacher_temperature: Annotated[
        Annotated[float, Meta(gt=0, le=2)] | None, _option("X", "Its temperature.  [default: the server's]")
    ] = None
    token_budget: Annotated[
        Annotated[int, Meta(ge=0)] | None, _option("N", "Ask it for no more than so many tokens, over all restarts.")
    ] = None
    hold_back: Annotated[int, Meta(ge=0, le=256), _option("N", "Without --held-out, replies to use in its place.")] = 16
    teacher_requests: Annotated[int, Meta(ge=1, le=64), _option("N", "Requests at a time.")] = 4
    teacher_max_tokens: Annotated[int, Meta(ge=1, le=32768), _option("N", "New tokens in a reply, at most.")] = 4096
    teacher_alternatives: Annotated[int, Meta(ge=0, le=20), _option("N", "Alternatives for each token.")] = 5
    teacher_timeout: Annotated[_Seconds, _option("SECONDS", "Time without a token that ends a request.")] = 300.0

    # The checkpoint service
    keep_checkpoints: Annotated[int, Meta(ge=5, le=1000), _option("N", "The most to keep, beside pinned ones.")] = 10
    history: Annotated[str, _option("WHERE", "A folder, s3://BUCKET/PREFIX or hf://USER/REPOSITORY.")] = ""
    history_every: Annotated[_Seconds, _option("SECONDS", "Time between uploads.")] = 3600.0
    history_keep: Annotated[int, Meta(ge=2, le=5000), _option("N", "The most checkpoints that history keeps.")] = 48
    history_timeout: Annotated[_Seconds, _option("SECONDS", "Silence that ends a call to history.")] = 60.0
    public: Annotated[bool, _switch("Allow history in a public Hub repository.")] = False

    # A decoder
    device: Annotated[str, _option("NAME", "For cleanup: auto, cpu, cuda or cuda:N. ROCm counts as cuda.")] = "auto"
    gpu_memory: Annotated[str, _option("SIZE", "The most that cleanup holds on a GPU.")] = "512MiB"

    # The gateway
    call_trainer: Annotated[str, _option("HOST:PORT", "The trainer's gRPC address.")] = f"127.0.0.1:{defaults.PORT}"
    call_teacher: Annotated[str, _option("HOST:PORT", "A teacher's.")] = f"127.0.0.1:{defaults.PORT + 1}"
    call_checkpoint: Annotated[str, _option("HOST:PORT", "The checkpoint service's.")] = (
        f"127.0.0.1:{defaults.PORT + 2}"
    )
    call_decoder: Annotated[
        list[str], _option("HOST:PORT", "A decoder's, or a name for several. It may be repeated.")
    ] = []
    tls_ca: Annotated[str, _option("FILE", "Call them over TLS, and trust this certificate.")] = ""
    allow_host: Annotated[list[str], _option("NAME", "A name by which it is reached, other than localhost.")] = []
    allow_origin: Annotated[list[str], _option("URL", "A web app that may call it, such as https://app.example.")] = []

    def reading(self) -> dict[str, Any]:
        """As the arguments of Files."""
        return {name: getattr(self, name) for name in READING}


MODEL = ("size", "tokenizer", "half_life", "normalize", "seed", "set", "swarm_every")
READING = ("lines", "paragraphs", "field", "format", "encoding", "skip_bad")
SHARDING = ("shard", "shard_by")
_SERVICE = (
    *("host", "port", "secret_file", "trusted_network", "tls_cert", "tls_key", "health_port", "metrics_port"),
    *("peer_timeout", "grace", "stop_with_stdin"),
)
TRAINER = (
    *(*_SERVICE, *MODEL, "resize", "link_port", "link_socket", "default_size"),
    *("save_every", "publish_every", "unsaved_limit", "metrics_every"),
)
TEACHER = (
    *(*_SERVICE, "trainer", "dir", "demo", "inputs", *READING, "if_unsure", "threads", "leave_out", "allow_empty"),
    *("held_out", "watch_every", "warehouse_cap", "teacher_url", "teacher_model", "prompts", "system_prompt"),
    *("teacher_temperature", "token_budget", "hold_back"),
    *("teacher_requests", "teacher_max_tokens", "teacher_alternatives", "teacher_timeout"),
)
CHECKPOINT = (
    *(*_SERVICE, "trainer", "dir", "demo", "keep_checkpoints"),
    *("history", "history_every", "history_keep", "history_timeout", "public"),
)
DECODER = (*_SERVICE, "trainer", "threads", "device", "gpu_memory")
GATEWAY = (
    *("host", "port", "secret_file", "trusted_network", "tls_cert", "tls_key", "stop_with_stdin", "tls_ca"),
    *("call_trainer", "call_teacher", "call_checkpoint", "call_decoder", "allow_host", "allow_origin"),
)
