"""The structs, callbacks and function signatures of tenon.h, for ctypes."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_void_p,
)
from typing import Any

UNKNOWN = -1


class Tensor(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("memory", c_void_p),
        ("offset", c_size_t),
        ("dtype", c_int32),
        ("format", c_int32),
        ("rank", c_int32),
        ("dims", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("on_device", c_void_p),
    )


class Port(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("dims", POINTER(c_int64)),
        ("dim_names", POINTER(c_char_p)),
        ("hint_rank", c_int32),
        ("hint_dims", POINTER(c_int64)),
    )


class Property(Structure):
    _fields_ = (("struct_size", c_size_t), ("key", c_char_p), ("value", c_char_p))


class Refusal(Structure):
    _fields_ = (("struct_size", c_size_t), ("backend", c_char_p), ("reason", c_char_p))


class Step(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("op", c_char_p),
        ("sources", c_char_p),
        ("backend", c_char_p),
        ("kernel", c_char_p),
        ("format", c_char_p),
        ("dtype", c_int32),
        ("at_resize", c_int32),
        ("depth", c_int32),
        ("algorithm", c_char_p),
        ("shape", c_char_p),
        ("input_count", c_size_t),
        ("inputs", POINTER(c_char_p)),
        ("output_count", c_size_t),
        ("outputs", POINTER(c_char_p)),
        ("refusal_count", c_size_t),
        ("refusals", POINTER(POINTER(Refusal))),
    )


class StepEvent(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("step", c_size_t),
        ("name", c_char_p),
        ("op", c_char_p),
        ("backend", c_char_p),
        ("input_count", c_size_t),
        ("inputs", POINTER(POINTER(Tensor))),
        ("output_count", c_size_t),
        ("outputs", POINTER(POINTER(Tensor))),
        ("flops", c_double),
        ("seconds", c_double),
    )


class KernelInfo(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("op", c_char_p),
        ("dtype", c_int32),
        ("format", c_char_p),
        ("priority", c_int32),
    )


class BackendInfo(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("path", c_char_p),
        ("plugin", c_char_p),
        ("version", c_char_p),
        ("device", c_char_p),
        ("kernel_count", c_size_t),
        ("kernels", POINTER(POINTER(KernelInfo))),
    )


class SkippedPlugin(Structure):
    _fields_ = (("struct_size", c_size_t), ("path", c_char_p), ("reason", c_char_p))


class PluginReport(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("folder_count", c_size_t),
        ("folders", POINTER(c_char_p)),
        ("backend_count", c_size_t),
        ("backends", POINTER(POINTER(BackendInfo))),
        ("skipped_count", c_size_t),
        ("skipped", POINTER(POINTER(SkippedPlugin))),
    )


LogCallback = CFUNCTYPE(None, c_void_p, c_int32, c_char_p)
StepCallback = CFUNCTYPE(c_int32, c_void_p, POINTER(StepEvent))

_STATUS = c_int32
_HANDLE = c_void_p
_NEW_HANDLE = POINTER(c_void_p)

# Each function's result, then its parameters.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "tenon_version": (c_char_p,),
    "tenon_last_error": (c_char_p,),
    "tenon_options_create": (_STATUS, _NEW_HANDLE),
    "tenon_options_destroy": (None, _HANDLE),
    "tenon_options_set": (_STATUS, _HANDLE, c_char_p, c_char_p),
    "tenon_options_set_log": (_STATUS, _HANDLE, LogCallback, c_void_p),
    "tenon_model_load": (_STATUS, c_char_p, _HANDLE, _NEW_HANDLE),
    "tenon_model_load_bytes": (_STATUS, c_char_p, c_size_t, _HANDLE, _NEW_HANDLE),
    "tenon_model_destroy": (None, _HANDLE),
    "tenon_model_input_count": (c_size_t, _HANDLE),
    "tenon_model_input": (POINTER(Port), _HANDLE, c_size_t),
    "tenon_model_output_count": (c_size_t, _HANDLE),
    "tenon_model_output": (POINTER(Port), _HANDLE, c_size_t),
    "tenon_model_metadata_count": (c_size_t, _HANDLE),
    "tenon_model_metadata": (POINTER(Property), _HANDLE, c_size_t),
    "tenon_model_thread_count": (c_size_t, _HANDLE),
    "tenon_model_steps": (_STATUS, _HANDLE, POINTER(POINTER(POINTER(Step))), POINTER(c_size_t)),
    "tenon_session_create": (_STATUS, _HANDLE, _NEW_HANDLE),
    "tenon_session_destroy": (None, _HANDLE),
    "tenon_session_set_input": (
        _STATUS,
        _HANDLE,
        c_char_p,
        c_int32,
        c_size_t,
        POINTER(c_int64),
        c_void_p,
    ),
    "tenon_session_set_device_input": (_STATUS, _HANDLE, c_char_p, POINTER(Tensor)),
    "tenon_session_run": (_STATUS, _HANDLE),
    "tenon_session_enqueue": (_STATUS, _HANDLE),
    "tenon_session_wait": (_STATUS, _HANDLE),
    "tenon_session_set_stream": (_STATUS, _HANDLE, c_char_p, c_void_p),
    "tenon_session_output": (POINTER(Tensor), _HANDLE, c_size_t),
    "tenon_session_set_callbacks": (_STATUS, _HANDLE, StepCallback, StepCallback, c_void_p),
    "tenon_tensor_read": (_STATUS, POINTER(Tensor), c_void_p, c_size_t),
    "tenon_tensor_parse_onnx": (_STATUS, c_char_p, c_size_t, POINTER(POINTER(Tensor))),
    "tenon_tensor_destroy": (None, POINTER(Tensor)),
    "tenon_plugins_find": (_STATUS, _HANDLE, _NEW_HANDLE),
    "tenon_plugins_report": (POINTER(PluginReport), _HANDLE),
    "tenon_plugins_destroy": (None, _HANDLE),
}
