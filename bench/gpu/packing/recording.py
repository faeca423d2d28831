"""A pytest plugin that saves the cases which tests/reference gives to its `check` fixture, and runs none of them."""

import functools
import hashlib
import importlib
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from bench.gpu.runner.suite import largest, sample, tensor_bytes
from bench.tools.objects import Array

# A prime, so that no stride of a tensor is likely to be a multiple of it.
PERIOD = 251


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--record", type=Path, required=True, help="the folder for the cases")


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    items[:] = [item for item in items if "check" in item.fixturenames]


def _repeating(cases: Any, *shape: int, scale: float = 1.0) -> Array:
    """Random values that repeat. Those that do not would take many times the room of the whole kit."""
    values = cases.rng.standard_normal(min(math.prod(shape), PERIOD)) * scale
    return np.resize(values.astype(np.float32), shape)


def _record(folder: Path, test: str, cases: Any, *_: object) -> None:
    model = cases.model.SerializeToString()
    inputs = b"".join(tensor_bytes(cases.feeds[value.name]) for value in cases.graph.input)
    # A test that is run for several instruction sets gives the same case each time.
    path = folder / hashlib.sha256(model + inputs).hexdigest()[:16]
    if path.with_suffix(".onnx").exists():
        return
    path.with_suffix(".onnx").write_bytes(model)
    path.with_suffix(".inputs").write_bytes(inputs)
    want = importlib.import_module("reference.exactness").onnx_runtime(model, cases.feeds)
    path.with_suffix(".answers").write_bytes(b"".join(tensor_bytes(sample(array)) for array in want.values()))
    outputs = [[f"{name} {cases.notes.get(name, '')}", array.shape, largest(array)] for name, array in want.items()]
    path.with_suffix(".json").write_text(json.dumps({"test": test, "outputs": outputs}))


def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> None:
    setattr(importlib.import_module("reference.cases").Cases, "random", _repeating)  # noqa: B010
    pyfuncitem.funcargs["check"] = functools.partial(_record, pyfuncitem.config.getoption("record"), pyfuncitem.name)
