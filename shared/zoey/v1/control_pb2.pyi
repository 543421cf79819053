from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TrainerStatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TrainerStatusResponse(_message.Message):
    __slots__ = ("state", "reason", "step", "tokens_seen", "tokens_saved", "tokens_per_second", "perplexity", "classic", "peers", "bottleneck", "cleanup", "seconds_since_window", "seconds_since_checkpoint", "trainer_number", "refused", "fault", "demo", "faults", "held_out", "held_out_perplexity", "agreement", "fullness", "sample", "programs", "era", "size")
    class RefusedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class FaultsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    STATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    TOKENS_SAVED_FIELD_NUMBER: _ClassVar[int]
    TOKENS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    PERPLEXITY_FIELD_NUMBER: _ClassVar[int]
    CLASSIC_FIELD_NUMBER: _ClassVar[int]
    PEERS_FIELD_NUMBER: _ClassVar[int]
    BOTTLENECK_FIELD_NUMBER: _ClassVar[int]
    CLEANUP_FIELD_NUMBER: _ClassVar[int]
    SECONDS_SINCE_WINDOW_FIELD_NUMBER: _ClassVar[int]
    SECONDS_SINCE_CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    TRAINER_NUMBER_FIELD_NUMBER: _ClassVar[int]
    REFUSED_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    DEMO_FIELD_NUMBER: _ClassVar[int]
    FAULTS_FIELD_NUMBER: _ClassVar[int]
    HELD_OUT_FIELD_NUMBER: _ClassVar[int]
    HELD_OUT_PERPLEXITY_FIELD_NUMBER: _ClassVar[int]
    AGREEMENT_FIELD_NUMBER: _ClassVar[int]
    FULLNESS_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    PROGRAMS_FIELD_NUMBER: _ClassVar[int]
    ERA_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    state: str
    reason: str
    step: int
    tokens_seen: int
    tokens_saved: int
    tokens_per_second: float
    perplexity: float
    classic: ClassicFigures
    peers: _containers.RepeatedCompositeFieldContainer[Peer]
    bottleneck: str
    cleanup: str
    seconds_since_window: float
    seconds_since_checkpoint: float
    trainer_number: int
    refused: _containers.ScalarMap[str, int]
    fault: bool
    demo: bool
    faults: _containers.ScalarMap[str, str]
    held_out: _containers.RepeatedCompositeFieldContainer[Measure]
    held_out_perplexity: float
    agreement: float
    fullness: float
    sample: Sample
    programs: _containers.RepeatedCompositeFieldContainer[Program]
    era: int
    size: int
    def __init__(self, state: _Optional[str] = ..., reason: _Optional[str] = ..., step: _Optional[int] = ..., tokens_seen: _Optional[int] = ..., tokens_saved: _Optional[int] = ..., tokens_per_second: _Optional[float] = ..., perplexity: _Optional[float] = ..., classic: _Optional[_Union[ClassicFigures, _Mapping]] = ..., peers: _Optional[_Iterable[_Union[Peer, _Mapping]]] = ..., bottleneck: _Optional[str] = ..., cleanup: _Optional[str] = ..., seconds_since_window: _Optional[float] = ..., seconds_since_checkpoint: _Optional[float] = ..., trainer_number: _Optional[int] = ..., refused: _Optional[_Mapping[str, int]] = ..., fault: _Optional[bool] = ..., demo: _Optional[bool] = ..., faults: _Optional[_Mapping[str, str]] = ..., held_out: _Optional[_Iterable[_Union[Measure, _Mapping]]] = ..., held_out_perplexity: _Optional[float] = ..., agreement: _Optional[float] = ..., fullness: _Optional[float] = ..., sample: _Optional[_Union[Sample, _Mapping]] = ..., programs: _Optional[_Iterable[_Union[Program, _Mapping]]] = ..., era: _Optional[int] = ..., size: _Optional[int] = ...) -> None: ...

class Measure(_message.Message):
    __slots__ = ("tokens_seen", "perplexity", "tokens", "time")
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    PERPLEXITY_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    tokens_seen: int
    perplexity: float
    tokens: int
    time: float
    def __init__(self, tokens_seen: _Optional[int] = ..., perplexity: _Optional[float] = ..., tokens: _Optional[int] = ..., time: _Optional[float] = ...) -> None: ...

class Sample(_message.Message):
    __slots__ = ("prompt", "completion")
    PROMPT_FIELD_NUMBER: _ClassVar[int]
    COMPLETION_FIELD_NUMBER: _ClassVar[int]
    prompt: str
    completion: str
    def __init__(self, prompt: _Optional[str] = ..., completion: _Optional[str] = ...) -> None: ...

class Program(_message.Message):
    __slots__ = ("program", "worth")
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    WORTH_FIELD_NUMBER: _ClassVar[int]
    program: str
    worth: float
    def __init__(self, program: _Optional[str] = ..., worth: _Optional[float] = ...) -> None: ...

class ClassicFigures(_message.Message):
    __slots__ = ("map_percent", "map_dot", "map_sharp", "ppl", "mem", "best", "ever", "blind", "vsa_ppl", "vsa_ppl_tokens", "vsa_ppl_tokens_per_second")
    MAP_PERCENT_FIELD_NUMBER: _ClassVar[int]
    MAP_DOT_FIELD_NUMBER: _ClassVar[int]
    MAP_SHARP_FIELD_NUMBER: _ClassVar[int]
    PPL_FIELD_NUMBER: _ClassVar[int]
    MEM_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    EVER_FIELD_NUMBER: _ClassVar[int]
    BLIND_FIELD_NUMBER: _ClassVar[int]
    VSA_PPL_FIELD_NUMBER: _ClassVar[int]
    VSA_PPL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    VSA_PPL_TOKENS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    map_percent: float
    map_dot: int
    map_sharp: bool
    ppl: float
    mem: str
    best: float
    ever: float
    blind: float
    vsa_ppl: float
    vsa_ppl_tokens: int
    vsa_ppl_tokens_per_second: float
    def __init__(self, map_percent: _Optional[float] = ..., map_dot: _Optional[int] = ..., map_sharp: _Optional[bool] = ..., ppl: _Optional[float] = ..., mem: _Optional[str] = ..., best: _Optional[float] = ..., ever: _Optional[float] = ..., blind: _Optional[float] = ..., vsa_ppl: _Optional[float] = ..., vsa_ppl_tokens: _Optional[int] = ..., vsa_ppl_tokens_per_second: _Optional[float] = ...) -> None: ...

class Peer(_message.Message):
    __slots__ = ("role", "name")
    ROLE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    role: str
    name: str
    def __init__(self, role: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class WatchRequest(_message.Message):
    __slots__ = ("seconds",)
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    seconds: float
    def __init__(self, seconds: _Optional[float] = ...) -> None: ...

class TrainerPauseRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TrainerPauseResponse(_message.Message):
    __slots__ = ("tokens_seen",)
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    tokens_seen: int
    def __init__(self, tokens_seen: _Optional[int] = ...) -> None: ...

class TrainerResumeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TrainerResumeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CheckpointRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CheckpointResponse(_message.Message):
    __slots__ = ("tokens_seen",)
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    tokens_seen: int
    def __init__(self, tokens_seen: _Optional[int] = ...) -> None: ...

class RollbackRequest(_message.Message):
    __slots__ = ("name", "tokens_seen")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    name: str
    tokens_seen: int
    def __init__(self, name: _Optional[str] = ..., tokens_seen: _Optional[int] = ...) -> None: ...

class RollbackResponse(_message.Message):
    __slots__ = ("tokens_seen", "left")
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    LEFT_FIELD_NUMBER: _ClassVar[int]
    tokens_seen: int
    left: str
    def __init__(self, tokens_seen: _Optional[int] = ..., left: _Optional[str] = ...) -> None: ...

class TeacherStatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TeacherStatusResponse(_message.Message):
    __slots__ = ("paused", "sources", "warehouse_records", "warehouse_bytes", "refused", "hose", "faults", "latest_text", "latest_record", "held_out_documents")
    class RefusedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class FaultsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    PAUSED_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    WAREHOUSE_RECORDS_FIELD_NUMBER: _ClassVar[int]
    WAREHOUSE_BYTES_FIELD_NUMBER: _ClassVar[int]
    REFUSED_FIELD_NUMBER: _ClassVar[int]
    HOSE_FIELD_NUMBER: _ClassVar[int]
    FAULTS_FIELD_NUMBER: _ClassVar[int]
    LATEST_TEXT_FIELD_NUMBER: _ClassVar[int]
    LATEST_RECORD_FIELD_NUMBER: _ClassVar[int]
    HELD_OUT_DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    paused: bool
    sources: _containers.RepeatedCompositeFieldContainer[Source]
    warehouse_records: int
    warehouse_bytes: int
    refused: _containers.ScalarMap[str, int]
    hose: Hose
    faults: _containers.ScalarMap[str, str]
    latest_text: str
    latest_record: int
    held_out_documents: int
    def __init__(self, paused: _Optional[bool] = ..., sources: _Optional[_Iterable[_Union[Source, _Mapping]]] = ..., warehouse_records: _Optional[int] = ..., warehouse_bytes: _Optional[int] = ..., refused: _Optional[_Mapping[str, int]] = ..., hose: _Optional[_Union[Hose, _Mapping]] = ..., faults: _Optional[_Mapping[str, str]] = ..., latest_text: _Optional[str] = ..., latest_record: _Optional[int] = ..., held_out_documents: _Optional[int] = ...) -> None: ...

class Hose(_message.Message):
    __slots__ = ("state", "problem", "replies", "retries", "skipped_prompts", "tokens_left")
    STATE_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    REPLIES_FIELD_NUMBER: _ClassVar[int]
    RETRIES_FIELD_NUMBER: _ClassVar[int]
    SKIPPED_PROMPTS_FIELD_NUMBER: _ClassVar[int]
    TOKENS_LEFT_FIELD_NUMBER: _ClassVar[int]
    state: str
    problem: str
    replies: int
    retries: int
    skipped_prompts: int
    tokens_left: int
    def __init__(self, state: _Optional[str] = ..., problem: _Optional[str] = ..., replies: _Optional[int] = ..., retries: _Optional[int] = ..., skipped_prompts: _Optional[int] = ..., tokens_left: _Optional[int] = ...) -> None: ...

class Source(_message.Message):
    __slots__ = ("kind", "connected", "learnt", "saved", "fraction", "problem", "failed")
    KIND_FIELD_NUMBER: _ClassVar[int]
    CONNECTED_FIELD_NUMBER: _ClassVar[int]
    LEARNT_FIELD_NUMBER: _ClassVar[int]
    SAVED_FIELD_NUMBER: _ClassVar[int]
    FRACTION_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    kind: str
    connected: bool
    learnt: bool
    saved: bool
    fraction: float
    problem: str
    failed: bool
    def __init__(self, kind: _Optional[str] = ..., connected: _Optional[bool] = ..., learnt: _Optional[bool] = ..., saved: _Optional[bool] = ..., fraction: _Optional[float] = ..., problem: _Optional[str] = ..., failed: _Optional[bool] = ...) -> None: ...

class TeacherPauseRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TeacherPauseResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TeacherResumeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TeacherResumeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class FeedRequest(_message.Message):
    __slots__ = ("text", "id", "repeat", "wait")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    text: str
    id: str
    repeat: int
    wait: bool
    def __init__(self, text: _Optional[str] = ..., id: _Optional[str] = ..., repeat: _Optional[int] = ..., wait: _Optional[bool] = ...) -> None: ...

class FeedResponse(_message.Message):
    __slots__ = ("record", "duplicate", "tokens_seen")
    RECORD_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    record: int
    duplicate: bool
    tokens_seen: int
    def __init__(self, record: _Optional[int] = ..., duplicate: _Optional[bool] = ..., tokens_seen: _Optional[int] = ...) -> None: ...

class ForgetRequest(_message.Message):
    __slots__ = ("id", "wait", "record")
    ID_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    RECORD_FIELD_NUMBER: _ClassVar[int]
    id: str
    wait: bool
    record: int
    def __init__(self, id: _Optional[str] = ..., wait: _Optional[bool] = ..., record: _Optional[int] = ...) -> None: ...

class ForgetResponse(_message.Message):
    __slots__ = ("tokens_seen",)
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    tokens_seen: int
    def __init__(self, tokens_seen: _Optional[int] = ...) -> None: ...

class ConfigureRequest(_message.Message):
    __slots__ = ("prompts", "system_prompt", "temperature", "token_budget", "reset")
    PROMPTS_FIELD_NUMBER: _ClassVar[int]
    SYSTEM_PROMPT_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_BUDGET_FIELD_NUMBER: _ClassVar[int]
    RESET_FIELD_NUMBER: _ClassVar[int]
    prompts: _containers.RepeatedScalarFieldContainer[str]
    system_prompt: str
    temperature: float
    token_budget: int
    reset: bool
    def __init__(self, prompts: _Optional[_Iterable[str]] = ..., system_prompt: _Optional[str] = ..., temperature: _Optional[float] = ..., token_budget: _Optional[int] = ..., reset: _Optional[bool] = ...) -> None: ...

class ConfigureResponse(_message.Message):
    __slots__ = ("prompts", "system_prompt", "temperature", "tokens_left")
    PROMPTS_FIELD_NUMBER: _ClassVar[int]
    SYSTEM_PROMPT_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    TOKENS_LEFT_FIELD_NUMBER: _ClassVar[int]
    prompts: int
    system_prompt: str
    temperature: float
    tokens_left: int
    def __init__(self, prompts: _Optional[int] = ..., system_prompt: _Optional[str] = ..., temperature: _Optional[float] = ..., tokens_left: _Optional[int] = ...) -> None: ...

class CheckpointsStatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CheckpointsStatusResponse(_message.Message):
    __slots__ = ("connected", "latest", "tokens_seen", "trainer_number", "problem", "damaged", "uploaded", "history_problem", "refused", "faults")
    class RefusedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class FaultsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    CONNECTED_FIELD_NUMBER: _ClassVar[int]
    LATEST_FIELD_NUMBER: _ClassVar[int]
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    TRAINER_NUMBER_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_FIELD_NUMBER: _ClassVar[int]
    UPLOADED_FIELD_NUMBER: _ClassVar[int]
    HISTORY_PROBLEM_FIELD_NUMBER: _ClassVar[int]
    REFUSED_FIELD_NUMBER: _ClassVar[int]
    FAULTS_FIELD_NUMBER: _ClassVar[int]
    connected: bool
    latest: str
    tokens_seen: int
    trainer_number: int
    problem: str
    damaged: _containers.RepeatedScalarFieldContainer[str]
    uploaded: str
    history_problem: str
    refused: _containers.ScalarMap[str, int]
    faults: _containers.ScalarMap[str, str]
    def __init__(self, connected: _Optional[bool] = ..., latest: _Optional[str] = ..., tokens_seen: _Optional[int] = ..., trainer_number: _Optional[int] = ..., problem: _Optional[str] = ..., damaged: _Optional[_Iterable[str]] = ..., uploaded: _Optional[str] = ..., history_problem: _Optional[str] = ..., refused: _Optional[_Mapping[str, int]] = ..., faults: _Optional[_Mapping[str, str]] = ...) -> None: ...

class ListRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListResponse(_message.Message):
    __slots__ = ("checkpoints",)
    CHECKPOINTS_FIELD_NUMBER: _ClassVar[int]
    checkpoints: _containers.RepeatedCompositeFieldContainer[StoredCheckpoint]
    def __init__(self, checkpoints: _Optional[_Iterable[_Union[StoredCheckpoint, _Mapping]]] = ...) -> None: ...

class StoredCheckpoint(_message.Message):
    __slots__ = ("name", "tokens_seen", "step", "best_score", "bytes", "record", "pinned", "held_out_perplexity", "best", "time", "left")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    BEST_SCORE_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    RECORD_FIELD_NUMBER: _ClassVar[int]
    PINNED_FIELD_NUMBER: _ClassVar[int]
    HELD_OUT_PERPLEXITY_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    LEFT_FIELD_NUMBER: _ClassVar[int]
    name: str
    tokens_seen: int
    step: int
    best_score: float
    bytes: int
    record: bool
    pinned: bool
    held_out_perplexity: float
    best: bool
    time: str
    left: bool
    def __init__(self, name: _Optional[str] = ..., tokens_seen: _Optional[int] = ..., step: _Optional[int] = ..., best_score: _Optional[float] = ..., bytes: _Optional[int] = ..., record: _Optional[bool] = ..., pinned: _Optional[bool] = ..., held_out_perplexity: _Optional[float] = ..., best: _Optional[bool] = ..., time: _Optional[str] = ..., left: _Optional[bool] = ...) -> None: ...

class PinRequest(_message.Message):
    __slots__ = ("name", "tokens_seen", "unpin")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    UNPIN_FIELD_NUMBER: _ClassVar[int]
    name: str
    tokens_seen: int
    unpin: bool
    def __init__(self, name: _Optional[str] = ..., tokens_seen: _Optional[int] = ..., unpin: _Optional[bool] = ...) -> None: ...

class PinResponse(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DownloadRequest(_message.Message):
    __slots__ = ("tokens_seen", "name")
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    tokens_seen: int
    name: str
    def __init__(self, tokens_seen: _Optional[int] = ..., name: _Optional[str] = ...) -> None: ...

class DownloadResponse(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...

class DecoderStatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DecoderStatusResponse(_message.Message):
    __slots__ = ("connected", "ready", "tokens_seen", "device", "jobs", "queries", "refused", "faults")
    class RefusedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class FaultsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    CONNECTED_FIELD_NUMBER: _ClassVar[int]
    READY_FIELD_NUMBER: _ClassVar[int]
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    REFUSED_FIELD_NUMBER: _ClassVar[int]
    FAULTS_FIELD_NUMBER: _ClassVar[int]
    connected: bool
    ready: bool
    tokens_seen: int
    device: str
    jobs: int
    queries: int
    refused: _containers.ScalarMap[str, int]
    faults: _containers.ScalarMap[str, str]
    def __init__(self, connected: _Optional[bool] = ..., ready: _Optional[bool] = ..., tokens_seen: _Optional[int] = ..., device: _Optional[str] = ..., jobs: _Optional[int] = ..., queries: _Optional[int] = ..., refused: _Optional[_Mapping[str, int]] = ..., faults: _Optional[_Mapping[str, str]] = ...) -> None: ...

class PredictRequest(_message.Message):
    __slots__ = ("text", "top")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    text: str
    top: int
    def __init__(self, text: _Optional[str] = ..., top: _Optional[int] = ...) -> None: ...

class PredictResponse(_message.Message):
    __slots__ = ("predictions", "tokens_seen")
    PREDICTIONS_FIELD_NUMBER: _ClassVar[int]
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    predictions: _containers.RepeatedCompositeFieldContainer[Prediction]
    tokens_seen: int
    def __init__(self, predictions: _Optional[_Iterable[_Union[Prediction, _Mapping]]] = ..., tokens_seen: _Optional[int] = ...) -> None: ...

class Prediction(_message.Message):
    __slots__ = ("id", "token", "probability")
    ID_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    id: int
    token: str
    probability: float
    def __init__(self, id: _Optional[int] = ..., token: _Optional[str] = ..., probability: _Optional[float] = ...) -> None: ...

class GenerateRequest(_message.Message):
    __slots__ = ("text", "max_tokens", "temperature", "seed", "top_p", "stop", "logprobs")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    TOP_P_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    LOGPROBS_FIELD_NUMBER: _ClassVar[int]
    text: str
    max_tokens: int
    temperature: float
    seed: int
    top_p: float
    stop: _containers.RepeatedScalarFieldContainer[str]
    logprobs: int
    def __init__(self, text: _Optional[str] = ..., max_tokens: _Optional[int] = ..., temperature: _Optional[float] = ..., seed: _Optional[int] = ..., top_p: _Optional[float] = ..., stop: _Optional[_Iterable[str]] = ..., logprobs: _Optional[int] = ...) -> None: ...

class GenerateResponse(_message.Message):
    __slots__ = ("text", "stop_reason", "tokens_seen", "tokens", "prompt_tokens", "completion_tokens")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    STOP_REASON_FIELD_NUMBER: _ClassVar[int]
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    PROMPT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    COMPLETION_TOKENS_FIELD_NUMBER: _ClassVar[int]
    text: str
    stop_reason: str
    tokens_seen: int
    tokens: _containers.RepeatedCompositeFieldContainer[Token]
    prompt_tokens: int
    completion_tokens: int
    def __init__(self, text: _Optional[str] = ..., stop_reason: _Optional[str] = ..., tokens_seen: _Optional[int] = ..., tokens: _Optional[_Iterable[_Union[Token, _Mapping]]] = ..., prompt_tokens: _Optional[int] = ..., completion_tokens: _Optional[int] = ...) -> None: ...

class Token(_message.Message):
    __slots__ = ("text", "logprob", "likeliest")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    LOGPROB_FIELD_NUMBER: _ClassVar[int]
    LIKELIEST_FIELD_NUMBER: _ClassVar[int]
    text: str
    logprob: float
    likeliest: _containers.RepeatedCompositeFieldContainer[Prediction]
    def __init__(self, text: _Optional[str] = ..., logprob: _Optional[float] = ..., likeliest: _Optional[_Iterable[_Union[Prediction, _Mapping]]] = ...) -> None: ...

class ScoreRequest(_message.Message):
    __slots__ = ("text", "probe", "logprobs")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    PROBE_FIELD_NUMBER: _ClassVar[int]
    LOGPROBS_FIELD_NUMBER: _ClassVar[int]
    text: str
    probe: bool
    logprobs: int
    def __init__(self, text: _Optional[str] = ..., probe: _Optional[bool] = ..., logprobs: _Optional[int] = ...) -> None: ...

class ScoreResponse(_message.Message):
    __slots__ = ("tokens", "perplexity", "bits_per_byte", "tokens_seen", "by_token")
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    PERPLEXITY_FIELD_NUMBER: _ClassVar[int]
    BITS_PER_BYTE_FIELD_NUMBER: _ClassVar[int]
    TOKENS_SEEN_FIELD_NUMBER: _ClassVar[int]
    BY_TOKEN_FIELD_NUMBER: _ClassVar[int]
    tokens: int
    perplexity: float
    bits_per_byte: float
    tokens_seen: int
    by_token: _containers.RepeatedCompositeFieldContainer[Token]
    def __init__(self, tokens: _Optional[int] = ..., perplexity: _Optional[float] = ..., bits_per_byte: _Optional[float] = ..., tokens_seen: _Optional[int] = ..., by_token: _Optional[_Iterable[_Union[Token, _Mapping]]] = ...) -> None: ...

class CleanupRequest(_message.Message):
    __slots__ = ("queries", "top", "tokens")
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    queries: _containers.RepeatedScalarFieldContainer[bytes]
    top: int
    tokens: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, queries: _Optional[_Iterable[bytes]] = ..., top: _Optional[int] = ..., tokens: _Optional[_Iterable[int]] = ...) -> None: ...

class CleanupResponse(_message.Message):
    __slots__ = ("recalls",)
    RECALLS_FIELD_NUMBER: _ClassVar[int]
    recalls: _containers.RepeatedCompositeFieldContainer[Recall]
    def __init__(self, recalls: _Optional[_Iterable[_Union[Recall, _Mapping]]] = ...) -> None: ...

class Recall(_message.Message):
    __slots__ = ("ids", "dots", "given", "log_sum_exp")
    IDS_FIELD_NUMBER: _ClassVar[int]
    DOTS_FIELD_NUMBER: _ClassVar[int]
    GIVEN_FIELD_NUMBER: _ClassVar[int]
    LOG_SUM_EXP_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[int]
    dots: _containers.RepeatedScalarFieldContainer[int]
    given: _containers.RepeatedScalarFieldContainer[int]
    log_sum_exp: float
    def __init__(self, ids: _Optional[_Iterable[int]] = ..., dots: _Optional[_Iterable[int]] = ..., given: _Optional[_Iterable[int]] = ..., log_sum_exp: _Optional[float] = ...) -> None: ...
