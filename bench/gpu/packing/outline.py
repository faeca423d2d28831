"""A model of fixed size as JSON, for a host without the onnx package."""

import tempfile
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx import helper, numpy_helper


def _folded(path: Path) -> onnx.GraphProto:
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = file.name
        options.log_severity_level = 3
        onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return onnx.load(file.name).graph


def _constant(tensor: onnx.TensorProto, file: bytes) -> dict[str, Any]:
    """Weights stay in the model's file, so that the kit holds them once."""
    array = numpy_helper.to_array(tensor)
    offset = file.find(array.tobytes())
    place = {"offset": offset} if offset >= 0 else {"values": array.ravel().tolist()}
    return {"type": array.dtype.name, "shape": array.shape, **place}


def _node(node: onnx.NodeProto) -> dict[str, Any]:
    values = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    attributes = {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}
    return {"op": node.op_type, "inputs": list(node.input), "outputs": list(node.output), "attributes": attributes}


def outline(path: Path) -> dict[str, Any]:
    graph, file = _folded(path), path.read_bytes()
    return {
        "input": graph.input[0].name,
        "size": [dim.dim_value for dim in graph.input[0].type.tensor_type.shape.dim[2:]],
        "output": graph.output[0].name,
        "constants": {tensor.name: _constant(tensor, file) for tensor in graph.initializer},
        "nodes": [_node(node) for node in graph.node],
    }
