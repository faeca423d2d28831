"""Classifiers, text encoders and narrow precisions, as their exporters write them, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from reference.devices import on
from reference.exactness import assert_exact, onnx_runtime
from reference.test_real_models import pictures, real_input

from bench.tools.agreement import agreement
from bench.tools.detectors import NARROW_MODELS, ReferenceDetector, json_lines, objects_of, read_picture
from bench.tools.feeds import MASK, signature
from bench.tools.inception import Inception
from bench.tools.rotary_encoder import RotaryEncoder
from bench.tools.zoo import BY_PYTORCH, Zoo


def made(name):
    if name in BY_PYTORCH and not Zoo().path(name).exists():
        pytest.skip(f"NEEDS PYTORCH'S EXPORT: python -m bench.tools.zoo {name}")
    return Zoo().model(name)


def random_feeds(model, *sizes):
    return signature(model).random(np.random.default_rng(0), *sizes)


def padded_texts(model, batch, length):
    """Each has less of its length left by the mask than the one before."""
    feeds = random_feeds(model, batch, length)
    return feeds | {MASK: (np.arange(length) < length / np.arange(1, batch + 1)[:, None]).astype(np.int64)}


def least_cosine(got, want):
    got, want = got.astype(np.float32), want.astype(np.float32)
    return ((got * want).sum(-1) / np.linalg.norm(got, axis=-1) / np.linalg.norm(want, axis=-1)).min()


@pytest.mark.slow
@pytest.mark.parametrize("channels_last", [False, True], ids=["NCHW", "NHWC"])
@pytest.mark.parametrize("device, side, thinning", [("default", 299, 1), ("cuda", 75, 8)])
def test_inception_is_exact(infer, tmp_path, channels_last, side, thinning):
    model = Inception(side, channels_last, thinning).save(tmp_path / "model.onnx")
    feeds = random_feeds(model, 2)
    assert_exact(infer(model, feeds), onnx_runtime(model, feeds))


@pytest.mark.slow
@on("default", "cuda")
@pytest.mark.parametrize("name, input_name", [("resnet18", "input"), ("vit", "pixel_values")])
def test_a_classifier_from_pytorch_is_exact(infer, data, device, name, input_name):
    model, feeds = made(name), {input_name: real_input(data, "detr", (224, 224), 2 if device == "default" else 1)}
    assert_exact(infer(model, feeds), onnx_runtime(model, feeds))


@pytest.mark.slow
def test_detr_from_pytorch_is_exact(infer, data):
    model, feeds = made("detr"), {"pixel_values": real_input(data, "detr", (384, 512), 2)}
    assert_exact(infer(model, feeds), onnx_runtime(model, feeds), tolerance=1e-3)


@pytest.mark.parametrize("batch, length", [(1, 1), (3, 37)])
@pytest.mark.parametrize("dtype, tolerance", [(np.float32, 1e-4), (np.float16, 5e-3)])
def test_an_encoder_with_rotary_positions_agrees(infer, tmp_path, dtype, tolerance, batch, length):
    model = RotaryEncoder(dtype, width=128, layers=2).save(tmp_path / "model.onnx")
    feeds = padded_texts(model, batch, length)
    assert_exact(infer(model, feeds), onnx_runtime(model, feeds), tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("name, tolerance", [("minilm", 1e-4), ("minilm_fp16", 5e-3)])
def test_minilm_agrees(infer, name, tolerance):
    model = made(name)
    for feeds in (padded_texts(model, 1, 128), padded_texts(model, 3, 19)):
        assert_exact(infer(model, feeds), onnx_runtime(model, feeds), tolerance)


@pytest.mark.slow
def test_minilm_in_int8_is_as_near_to_fp32_as_onnx_runtime_brings_it(infer):
    """A last bit that differs can move an activation by a whole step, so two sound runtimes do not agree closely."""
    model = made("minilm_int8")
    feeds = padded_texts(model, 3, 19)
    sides = infer(model, feeds), onnx_runtime(model, feeds), onnx_runtime(made("minilm"), feeds)
    ours, theirs, exact = (side["last_hidden_state"] for side in sides)
    assert np.linalg.norm(ours - exact) < 1.2 * np.linalg.norm(theirs - exact)
    assert least_cosine(ours, theirs) > 0.9


def test_the_static_int8_classifier_differs_no_more_than_onnx_runtime_does_from_itself(infer, data):
    model = data / "models" / "mobilenet_v2_uint8_qdq.onnx"
    optimized = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    for picture in real_input(data, "detr", (224, 224), 3):
        feeds = {"input": picture[None]}
        got, want = (run(model, feeds)["output"] for run in (infer, onnx_runtime))
        assert np.linalg.norm(got - want) < 1.5 * np.linalg.norm(optimized.run(None, feeds)[0] - want)
        assert least_cosine(got, want) > 0.97


@pytest.mark.slow
@pytest.mark.parametrize("name", NARROW_MODELS)
@pytest.mark.sampled(0)
def test_a_narrow_detector_finds_the_objects_of_onnx_runtime(abreast, data, name):
    model, count = made(name), 8
    lines = json_lines(abreast("run", model, data / "coco128-val" / "images", "--frames", count).stdout)
    detect = ReferenceDetector(model, NARROW_MODELS[name])
    found = agreement((detect(read_picture(path), 0.25) for path in pictures(data, count)), map(objects_of, lines))
    assert found.objects >= 15 and found.lower >= 0.9
