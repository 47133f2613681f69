"""A model's inputs, outputs and metadata in ONNX Runtime's words."""

from dataclasses import dataclass

from .._model import Model, Port

_ELEMENT_NAMES = {
    "float32": "float",
    "float64": "double",
    "float8_e4m3fn": "float8e4m3fn",
    "float8_e4m3fnuz": "float8e4m3fnuz",
    "float8_e5m2": "float8e5m2",
    "float8_e5m2fnuz": "float8e5m2fnuz",
    "float8_e8m0fnu": "float8e8m0",
    "float4_e2m1fn": "float4e2m1",
}
# What ONNX Runtime gives for a model that states no version.
_NO_VERSION = 2**63 - 1


@dataclass
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]  # empty for a scalar, and for an unknown rank


@dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def _best_shape(port: Port) -> list[int | str | None]:
    """The numbers that Tenon is sure of, and elsewhere the file's word."""
    sure, declared = port.shape, port.declared_shape
    if sure is None or declared is None or len(sure) != len(declared):
        return list(sure or declared or ())
    pairs = zip(sure, declared, strict=True)
    return [ours if isinstance(ours, int) or stated is None else stated for ours, stated in pairs]


def describe_port(port: Port) -> NodeArg:
    element = "undefined" if port.dtype is None else port.dtype.name
    kind = f"tensor({_ELEMENT_NAMES.get(element, element)})"
    return NodeArg(port.name, kind, _best_shape(port))


def describe_model(model: Model) -> ModelMetadata:
    origin = model.origin
    return ModelMetadata(
        producer_name=origin.get("producer_name", ""),
        graph_name=origin.get("graph_name", ""),
        domain=origin.get("domain", ""),
        description=origin.get("description", ""),
        graph_description=origin.get("graph_description", ""),
        version=int(origin.get("version", _NO_VERSION)),
        custom_metadata_map=dict(model.metadata),
    )
