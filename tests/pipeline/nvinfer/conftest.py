"""Small models whose every box and score can be worked out apart from Abreast."""

import numpy as np
import pytest
from pipeline.nvinfer.rendering import save_config

from bench.tools.onnx_builder import Builder
from cli import kit


@pytest.fixture(scope="session")
def crowd(tmp_path_factory):
    """A YOLOv8 head of three classes. Its boxes overlap and overhang, and its scores follow the picture."""
    rng, g, anchors = np.random.default_rng(1), Builder(), 84
    weights = rng.normal(0, 0.15, (3 * 8 * 8, 3 * anchors)).astype(np.float32)
    cells = g.node("AveragePool", g.input("images", (1, 3, 64, 64)), kernel_shape=[8, 8], strides=[8, 8])
    scores = g.node("Sigmoid", g.node("MatMul", g.node("Reshape", cells, [1, -1]), weights))
    boxes = np.vstack([rng.uniform(-2, 66, (2, anchors)), rng.uniform(0.5, 30, (2, anchors))])[None]
    g.output(g.node("Concat", boxes.astype(np.float32), g.node("Reshape", scores, [1, 3, anchors]), axis=1))
    return g.save(tmp_path_factory.mktemp("models") / "crowd.onnx")


@pytest.fixture(scope="session")
def sorter(tmp_path_factory):
    """A classifier with two outputs, of four classes and of three."""
    rng, g = np.random.default_rng(2), Builder()
    flat = g.node("Reshape", g.input("images", (1, 3, 12, 10)), [1, -1])
    for classes in (4, 3):
        g.output(g.node("Softmax", g.node("MatMul", flat, rng.normal(0, 0.2, (360, classes)).astype(np.float32))))
    return g.save(tmp_path_factory.mktemp("models") / "sorter.onnx")


@pytest.fixture
def detector_keys(crowd):
    return {
        "onnx-file": crowd,
        "net-scale-factor": 1 / 255,
        "num-detected-classes": 3,
        "gie-unique-id": 1,
        "cluster-mode": 2,
        "parse-bbox-func-name": "NvDsInferParseYolo",
    }


@pytest.fixture
def photo(tmp_path):
    """Saves a picture of noise, and returns its pixels and its path."""

    def make(height=151, width=243):
        picture = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
        return picture, kit.save_image(tmp_path / "photo.png", picture)

    return make


@pytest.fixture
def configured(abreast, tmp_path):
    """Runs with a config file for each dict of groups."""

    def run(configs, *arguments, **more):
        paths = [save_config(tmp_path / f"config{i}.txt", groups) for i, groups in enumerate(configs)]
        return abreast("run", *(f"--config={path}" for path in paths), *arguments, **more)

    return run
