"""A model's outline, from bench/gpu/packing/outline.py, as straight-line PyTorch for any batch size."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench.tools.objects import Array

Function = Callable[[torch.Tensor], torch.Tensor]
Node = dict[str, Any]
INFIX = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/", "MatMul": "@"}


def _constant(description: dict[str, Any], file: bytes) -> Array:
    dtype, shape = description["type"], description["shape"]
    if "values" in description:
        return np.array(description["values"], dtype).reshape(shape)
    return np.frombuffer(file, dtype, math.prod(shape), description["offset"]).reshape(shape)


def _with_silu(nodes: list[Node]) -> list[Node]:
    """As the model was before its export. A sigmoid that is left unread is dropped by the compiler."""
    sigmoids = {node["outputs"][0]: node["inputs"][0] for node in nodes if node["op"] == "Sigmoid"}
    return [
        node | {"op": "Silu"} if node["op"] == "Mul" and sigmoids.get(node["inputs"][1]) == node["inputs"][0] else node
        for node in nodes
    ]


def _expression(node: Node, x: list[str], values: list[Any]) -> str:
    """`x` names the inputs, and `values` holds those that are small constants."""
    a = node["attributes"]
    match node["op"]:
        case op if op in INFIX:
            return f"{x[0]} {INFIX[op]} {x[1]}"
        case "Conv":
            window = f"{a.get('strides', 1)}, {a.get('pads', [0, 0])[:2]}, {a.get('dilations', 1)}"
            return f"F.conv2d({x[0]}, {x[1]}, {x[2] if x[2:] else None}, {window}, {a.get('group', 1)})"
        case "MaxPool":
            return f"F.max_pool2d({x[0]}, {a['kernel_shape']}, {a.get('strides', 1)}, {a.get('pads', [0, 0])[:2]})"
        case "Resize" if a.get("mode", "nearest") == "nearest":
            how = f"scale_factor={values[2][2:]}" if values[2] else f"size={values[3][2:]}"
            return f"F.interpolate({x[0]}, {how})"
        case "Silu" | "Sigmoid" as op:
            return f"F.{op.lower()}({x[0]})"
        case "Pow":
            return f"{x[0]} ** {values[1]}"
        case "Softmax":
            return f"{x[0]}.softmax({a['axis']})"
        case "Concat":
            return f"torch.cat([{', '.join(x)}], {a['axis']})"
        case "Split":
            return f"{x[0]}.split({a.get('split') or values[1]}, {a['axis']})"
        case "Slice" if len(values[3]) == 1 and values[3][0] >= 0 and values[4:] in ([], [[1]]):
            return f"{x[0]}[{':, ' * values[3][0]}{values[1][0]}:{values[2][0]}]"
        case "Transpose":
            return f"{x[0]}.permute({a['perm']})"
        case "Reshape" if values[1][0] == 1:
            return f"{x[0]}.reshape({x[0]}.shape[0], *{values[1][1:]})"
    raise NotImplementedError(f"the peer lacks this {node['op']}: {a}")


class Network:
    def __init__(self, model: Path, device: str, dtype: torch.dtype) -> None:
        outline, file = json.loads(model.with_suffix(".json").read_text()), model.read_bytes()
        constants = {name: _constant(description, file) for name, description in outline["constants"].items()}
        names = {name: f"c{index}" for index, name in enumerate(constants)} | {outline["input"]: "x", "": "None"}
        scope: dict[str, Any] = {"torch": torch, "F": torch.nn.functional}
        for name, array in constants.items():
            if array.dtype.kind == "f":
                tensor = torch.tensor(array, device=device, dtype=dtype)
                scope[names[name]] = tensor.to(memory_format=torch.channels_last) if array.ndim == 4 else tensor
        small = {name: array.tolist() for name, array in constants.items() if array.size <= 8}

        lines = ["def run(x):"]
        for node in _with_silu(outline["nodes"]):
            expression = _expression(node, [names[n] for n in node["inputs"]], [small.get(n) for n in node["inputs"]])
            outputs = [names.setdefault(name, f"v{len(names)}") for name in node["outputs"]]
            lines.append(f"    {', '.join(outputs)} = {expression}")
        exec("\n".join([*lines, f"    return {names[outline['output']]}"]), scope)
        self.run: Function = scope["run"]
        self.size: list[int] = outline["size"]
