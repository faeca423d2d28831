"""The Python package that was built beside a command."""

import importlib
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from numpy.typing import NDArray

Tensors = Mapping[str, NDArray[Any]]


def package(binary: Path) -> ModuleType:
    sys.path.insert(0, str(binary.parent / "python"))
    return importlib.import_module("abreast")


def runner(binary: Path, model: Path, threads: int) -> Callable[[Tensors], list[NDArray[Any]]]:
    abreast = package(binary)
    return partial(abreast.InferenceSession(model, abreast.SessionOptions(threads), backend="native").run, None)
