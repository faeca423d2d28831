"""Writes the models that the element's C tests load: models.py FOLDER"""

import sys
from pathlib import Path

from onnx import helper

from cli import kit

folder = Path(sys.argv[1])
kit.save_detector(folder / "colours.onnx", kit.NAMES)
kit.save_detector(folder / "couleurs.onnx", {"names": "{0: 'rouge', 1: 'vert', 2: 'bleu'}"})
kit.save_detector(folder / "shared.onnx", kit.NAMES)
kit.slow_down(kit.save_detector(folder / "slow.onnx", kit.NAMES))
nodes = [
    helper.make_node("GlobalAveragePool", ["x"], ["means"]),
    helper.make_node("Flatten", ["means"], ["logits"]),
    helper.make_node("Softmax", ["logits"], ["y"]),
]
names = {"names": "{0: 'reddish', 1: 'greenish', 2: 'bluish'}"}
kit.save_model(folder / "tints.onnx", nodes, {"x": [1, 3, 8, 8]}, {"y": [1, 3]}, metadata=names)
