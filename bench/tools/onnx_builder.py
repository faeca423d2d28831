"""Writes an ONNX graph a node at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

# A tensor's name, or a constant: an array, a float, or a list of int64. None leaves an optional input out.
Operand = str | NDArray[Any] | float | Sequence[int] | None
Dims = Sequence[int | str]


def _describe(name: str, dims: Dims | None, dtype: DTypeLike) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), dims)


class Builder:
    def __init__(self, opset: int = 17) -> None:
        self.opset = opset
        self.model = helper.make_model(
            helper.make_graph([], "main", [], []), opset_imports=[helper.make_opsetid("", opset)], ir_version=8
        )
        self.graph = self.model.graph

    def input(self, name: str, dims: Dims, dtype: DTypeLike = np.float32) -> str:
        self.graph.input.append(_describe(name, dims, dtype))
        return name

    def output(self, name: str, dims: Dims | None = None, dtype: DTypeLike = np.float32) -> None:
        self.graph.output.append(_describe(name, dims, dtype))

    def tensor(self, operand: Operand) -> str:
        """The operand's name, after storing it in the graph if it is a constant."""
        if operand is None or isinstance(operand, str):
            return operand or ""
        if not isinstance(operand, np.ndarray):
            operand = np.array(operand, np.float32 if isinstance(operand, float) else np.int64)
        name = f"constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(operand, name))
        return name

    def multiple(self, op: str, count: int, *operands: Operand, **attributes: Any) -> list[str]:
        """Adds a node with `count` outputs, and returns their names."""
        name = f"{op}_{len(self.graph.node)}"
        outputs = [f"{name}_{index}" for index in range(count)]
        self.graph.node.append(helper.make_node(op, [self.tensor(x) for x in operands], outputs, name, **attributes))
        return outputs

    def node(self, op: str, *operands: Operand, to_name: str = "", **attributes: Any) -> str:
        """Adds a node with one output, and returns that output's name: `to_name` if it is given."""
        self.multiple(op, 1, *operands, **attributes)
        added = self.graph.node[-1]
        added.output[0] = to_name or added.name
        return str(added.output[0])

    def save(self, path: Path, **metadata: str) -> Path:
        helper.set_model_props(self.model, metadata)
        path.write_bytes(self.model.SerializeToString())
        return path
