"""ONNX Runtime's SessionOptions and RunOptions, and what each setting means to Tenon."""

import contextlib
import enum
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, fields

from .._errors import Error, Status
from .._options import LogLevel, Options
from .._session import Session


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def lacking(name: str, way_out: str) -> Error:
    return Error(Status.UNSUPPORTED, f"Tenon has no {name}: {way_out}")


# These tune ONNX Runtime's speed or memory. Going without one changes no result.
_TUNING = (
    "enable_cpu_mem_arena",
    "enable_mem_pattern",
    "enable_mem_reuse",
    "execution_mode",
    "execution_order",
    "use_deterministic_compute",
    "use_per_session_threads",
)


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    """A setting that Tenon lacks is named: in an error if results would differ, else a warning."""

    intra_op_num_threads: int = 0
    # As in ONNX Runtime, this counts only in the parallel execution mode.
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    optimized_model_filepath: str = ""
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _overrides: list[str] = field(default_factory=list, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"SessionOptions has no entry {key}")
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._overrides.append(f"{name}={size}")

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self._overrides.append(f"{denotation}={size}")

    def register_custom_ops_library(self, path: str) -> None:
        way_out = f"write the ops of {path} as a Tenon plugin, and pass that as plugin="
        raise lacking("SessionOptions.register_custom_ops_library", way_out)

    def add_initializer(self, name: str, value: object) -> None:
        raise lacking("SessionOptions.add_initializer", f'put "{name}" into the model')


def ignored_settings(settings: SessionOptions) -> list[str]:
    """The names of what was set and has no effect."""
    changed = (
        each.name for each in fields(settings) if getattr(settings, each.name) != each.default
    )
    return [
        *(f"SessionOptions.{name}" for name in changed if name in _TUNING),
        *(f'the session config entry "{key}"' for key in settings._entries),
        *(f"the free dimension override {each} (see shape=)" for each in settings._overrides),
    ]


_default_log_level = -1


def set_default_logger_severity(level: int) -> None:
    """The `log_severity_level` of later sessions that state none."""
    global _default_log_level
    _default_log_level = level


def model_options(settings: SessionOptions) -> Options:
    if settings.optimized_model_filepath:
        raise lacking("SessionOptions.optimized_model_filepath", "use `tenon convert --prepare`")
    stated_level = settings.log_severity_level
    least_level = stated_level if stated_level >= 0 else _default_log_level
    label = settings.logid or "tenon"

    def log(level: LogLevel, text: str) -> None:
        if level >= least_level:
            print(f"[{label}] {level.name.lower()}: {text}", file=sys.stderr)

    return {
        "threads": settings.intra_op_num_threads or None,
        "simplify": settings.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL,
        "log": log if 0 <= least_level <= LogLevel.WARNING else None,
    }


class RunOptions:
    """Setting `terminate`, on any thread, stops every run that has these options."""

    __slots__ = (
        "_lock",
        "_running",
        "_terminate",
        "log_severity_level",
        "log_verbosity_level",
        "logid",
        "only_execute_path_to_fetches",
    )

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._terminate = False
        self._running: list[Session] = []
        # Reentrant, since a signal handler may set `terminate`.
        self._lock = threading.RLock()

    @property
    def terminate(self) -> bool:
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        with self._lock:
            self._terminate = value
            for session in self._running if value else ():
                session.cancel()

    def add_run_config_entry(self, key: str, value: str) -> None:
        raise lacking(f'run config entry "{key}"', "leave it out")

    @contextlib.contextmanager
    def _watch(self, session: Session) -> Iterator[None]:
        if self.only_execute_path_to_fetches:
            raise lacking("RunOptions.only_execute_path_to_fetches", "it computes every output")
        with self._lock:
            self._running.append(session)
            if self._terminate:
                session.cancel()
        try:
            yield
        finally:
            with self._lock:
                self._running.remove(session)
            session.withdraw_cancel()
