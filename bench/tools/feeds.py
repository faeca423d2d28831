"""Seeded inputs for a text encoder or a model of pictures."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from bench.tools.binding import Tensors

TOKEN_IDS, MASK = "input_ids", "attention_mask"


class Signature(NamedTuple):
    """What a model takes."""

    inputs: dict[str, tuple[str, list[int]]]  # Each one's type and dimensions, which are 0 where they are free.
    vocabulary: int  # 0 unless it takes tokens.

    def random(self, random: np.random.Generator, batch: int, *sizes: int) -> Tensors:
        """`sizes` fill the free dimensions after the batch: a text's length, or a picture's height and width."""
        if self.vocabulary:
            return self.text(random.integers(self.vocabulary, size=(batch, *sizes)))
        ((name, (dtype, dims)),), free = self.inputs.items(), iter(sizes)
        return {name: random.random((batch, *(side or next(free) for side in dims[1:])), np.float32).astype(dtype)}

    def text(self, ids: NDArray[Any]) -> Tensors:
        return {name: ids if name == TOKEN_IDS else np.full_like(ids, name == MASK) for name in self.inputs}


def signature(path: Path) -> Signature:
    graph = onnx.load(path).graph
    stored = {tensor.name: tensor.dims for tensor in graph.initializer}
    types = {value.name: value.type.tensor_type for value in graph.input if value.name not in stored}
    inputs = {
        name: (onnx.helper.tensor_dtype_to_np_dtype(given.elem_type).name, [dim.dim_value for dim in given.shape.dim])
        for name, given in types.items()
    }
    lookups = (node for node in graph.node if node.op_type == "Gather" and node.input[1] == TOKEN_IDS)
    return Signature(inputs, next((stored[node.input[0]][0] for node in lookups), 0))
