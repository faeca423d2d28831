"""A second model, for the colour detector's objects."""

import pytest
from onnx import helper

from cli import kit


@pytest.fixture(scope="session")
def tints(tmp_path_factory):
    """Names the strongest colour of its crop."""
    nodes = [
        helper.make_node("GlobalAveragePool", ["x"], ["means"]),
        helper.make_node("Flatten", ["means"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["y"]),
    ]
    names = {"names": "{0: 'reddish', 1: 'greenish', 2: 'bluish'}", "task": "classify"}
    path = tmp_path_factory.mktemp("model") / "tints.onnx"
    return kit.save_model(path, nodes, {"x": [1, 3, 8, 8]}, {"y": [1, 3]}, metadata=names)
