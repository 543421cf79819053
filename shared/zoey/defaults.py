"""Defaults that the library and the command line share. This imports nothing, so that `zoey --help` is quick."""

SIZE = "4MiB"
TAUGHT_SIZE = "64MiB"  # with a live teacher, whose text never ends
ENCODING = "utf-8-sig"  # UTF-8, with or without a byte-order mark
FORMATS = ("text", "jsonl", "json", "csv", "tsv", "wet", "parquet", "arrow")
SAVE_EVERY = 30.0  # seconds
WORK_PER_SAVE = 9  # so saving takes at most a tenth of the time
SWARM_EVERY = 64  # windows
PORT = 50051  # the trainer's; the other services count up from it
HTTP_PORT = 50080  # the gateway's
IF_UNSURE = ("stop", "learn", "skip")  # what to do with a file that a model may have learnt; the first is the default
RUN = "zoey-run"
TOP = 5
MAX_TOKENS = 64

TRINITY_DIMENSIONS = 256
TRINITY_EPOCHS = 15
TRINITY_SAMPLES = 50_000
TRINITY_PATIENCE = 5
