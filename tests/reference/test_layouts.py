"""Output layouts and labels, through models that give the same answer whatever they are shown."""

import json

import cv2
import numpy as np
import pytest

from bench.tools.decoding import corners, decode, grid_cells, softmax
from bench.tools.detectors import objects_of
from bench.tools.onnx_builder import Builder
from bench.tools.preparation import Preparation, settings_of

SIZE = (128, 192)
SOURCE = (200, 480)
CELLS = len(grid_cells(SIZE))
CLASSES = 5


def canned_model(path, outputs, tail=None, **metadata):
    """A model of those outputs, which come without their batch axis. `tail` adds nodes after each."""
    g = Builder()
    zero = g.node("Mul", g.node("ReduceMean", g.input("images", [1, 3, *SIZE]), keepdims=0), 0.0)
    for name, array in outputs.items():
        x = g.node("Add", np.float32(array[None]), zero)
        g.output(g.node("Identity", tail(g, x) if tail else x, to_name=name), None if tail else [1, *array.shape])
    return g.save(path, **metadata)


def candidates(count):
    """Centred boxes that crowd around a few objects, their objectness, and their scores for each class."""
    rng = np.random.default_rng(count)
    things = rng.uniform([0, 30, 15, 15], [192, 98, 70, 60], (12, 4))
    boxes = things[rng.integers(len(things), size=count)] + rng.normal(0, 1.5, (count, 4))
    return boxes, rng.random((count, 1)) ** 0.5, rng.random((count, CLASSES)) ** 12


def outputs_in(layout):
    count = {"yolov5": 3 * CELLS, "detr": 100, "rtdetr": 300, "boxes": 300}.get(layout, CELLS)
    boxes, objectness, scores = candidates(count)
    fractions = (boxes / (SIZE[::-1] * 2)).clip(0, 1)
    if layout == "detr":
        return {"logits": np.hstack([scores, objectness]) * 6, "pred_boxes": fractions}
    if layout == "yolox":
        cells = grid_cells(SIZE)
        boxes = np.hstack([boxes[:, :2] / cells[:, 2:] - cells[:, :2], np.log(boxes[:, 2:] / cells[:, 2:])])
    if layout.startswith("boxes"):
        return {"output": np.column_stack([corners(boxes), scores.max(1), scores.argmax(1)])}
    if layout == "yolov8":
        return {"output0": np.hstack([boxes, scores]).T}
    return {"output": np.hstack([fractions, scores] if layout == "rtdetr" else [boxes, objectness, scores])}


@pytest.fixture
def picture(tmp_path):
    cv2.imwrite(str(tmp_path / "picture.png"), np.zeros((*SOURCE, 3), np.uint8))
    return tmp_path / "picture.png"


@pytest.fixture
def detect(abreast, picture, tmp_path):
    """Runs a canned model on one picture, and returns its line."""

    def run(outputs, *options, **metadata):
        model = canned_model(tmp_path / "model.onnx", outputs, **metadata)
        return json.loads(abreast("run", model, picture, *options).stdout)

    return run


def assert_decoded(line, layout, outputs, **thresholds):
    preparation = Preparation(settings_of(layout), SOURCE, SIZE)
    want = decode(layout, [np.float32(array) for array in outputs.values()], preparation, **thresholds)
    got = objects_of(line)
    assert len(want.scores) >= 5
    assert got.classes.tolist() == want.classes.tolist()
    np.testing.assert_allclose(got.scores, want.scores, atol=1e-3)
    np.testing.assert_allclose(got.boxes, want.boxes, atol=0.1)


LAYOUTS = ["yolov5", "yolov8", "yolox", "detr", "rtdetr", "boxes", "boxes-nms"]


@pytest.mark.parametrize("layout", [layout for layout in LAYOUTS if layout != "boxes-nms"])
def test_a_layout_is_recognised_by_its_shape(detect, layout):
    outputs = outputs_in(layout)
    assert_decoded(detect(outputs), layout, outputs)


def test_a_grid_of_boxes_is_recognised_by_its_column_of_class_numbers(detect):
    def choose_the_best_class(g, x):
        boxes, scores = g.multiple("Split", 2, x, [4, CLASSES], axis=2)
        best_class = g.node("Cast", g.node("ArgMax", scores, axis=2), to=1)
        return g.node("Concat", boxes, g.node("ReduceMax", scores, axes=[2]), best_class, axis=2)

    boxes, _, scores = candidates(CELLS)
    line = detect({"output": np.hstack([corners(boxes), scores])}, tail=choose_the_best_class)
    assert_decoded(line, "boxes-nms", outputs_in("boxes-nms"))


def test_a_yolox_that_decodes_its_boxes_is_not_decoded_again(detect):
    def leave_the_grid(g, x):
        centre, size, scores = g.multiple("Split", 3, x, [2, 2, 1 + CLASSES], axis=2)
        origins, strides = np.hsplit(grid_cells(SIZE), [2])
        centre, size = g.node("Add", centre, origins), g.node("Exp", size)
        return g.node("Concat", g.node("Mul", centre, strides), g.node("Mul", size, strides), scores, axis=2)

    outputs = outputs_in("yolox")
    assert_decoded(detect(outputs, tail=leave_the_grid), "yolox", outputs)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_thresholds_apply_to_a_named_layout(detect, layout):
    outputs = outputs_in(layout)
    line = detect(outputs, "--layout", layout, "--conf", 0.6, "--iou", 0.3, "--max-objects", 20)
    assert_decoded(line, layout, outputs, confidence=0.6, iou=0.3, most=20)


def test_a_named_layout_overrides_the_recognised_one(detect):
    outputs = outputs_in("boxes")
    assert_decoded(detect(outputs, "--layout", "boxes-nms"), "boxes-nms", outputs)


def test_detr_outputs_come_in_either_order(detect):
    outputs = outputs_in("detr")
    assert_decoded(detect(dict(reversed(outputs.items()))), "detr", outputs)


@pytest.mark.parametrize("tail", [None, lambda g, x: g.node("Softmax", x)], ids=["logits", "probabilities"])
def test_a_classifier_gives_its_five_best_classes_the_whole_picture(detect, tail):
    logits, best = np.float32([-2, 3, 0, 3.5, -1, 1, 0.5, -3, 0.2, 0]), [3, 1, 5, 6, 8]
    got = objects_of(detect({"scores": logits}, tail=tail))
    assert got.classes.tolist() == best
    np.testing.assert_allclose(got.scores, softmax(logits)[best], atol=1e-5)
    assert got.boxes.tolist() == [[0, 0, *SOURCE[::-1]]] * 5


def yolov8_of(boxes):
    """An output in which box i is of class i, and scores less than the one before."""
    output = np.zeros((4 + CLASSES, CELLS))
    for index, box in enumerate(boxes):
        output[:4, index], output[4 + index, index] = box, 0.9 - 0.1 * index
    return {"output0": output}


def test_boxes_at_the_edge_are_clipped_and_not_lost(detect):
    # The picture fills rows 24 to 104 of the input, at 0.4 of its size.
    line = detect(yolov8_of([(-4, 64, 16, 8), (196, 64, 16, 8), (80, 20, 8, 16), (80, 108, 8, 16), (80, 64, 999, 999)]))
    clipped = [[0, 90, 10, 110], [470, 90, 480, 110], [190, 0, 210, 10], [190, 190, 210, 200], [0, 0, 480, 200]]
    np.testing.assert_allclose(objects_of(line).boxes, clipped, atol=0.1)


def test_values_that_are_not_numbers_never_reach_the_line(detect):
    outputs = yolov8_of([(80, 64, 8, 8), (np.nan, 64, 8, 8), (np.inf, 64, np.inf, 8), (20, 64, 8, 8)])
    outputs["output0"][7, 3] = np.nan
    got = objects_of(detect(outputs))
    assert got.classes[0] == 0 and 3 not in got.classes
    assert np.isfinite(got.boxes).all()


@pytest.mark.parametrize("shapes", [[(2, 8, 8)], [(7, 3), (5, 2), (9,)], [(CELLS, 6)]], ids=str)
def test_a_model_that_cannot_be_placed_names_the_option_that_helps(abreast, picture, tmp_path, shapes):
    model = canned_model(tmp_path / "model.onnx", {f"out{i}": np.ones(shape) for i, shape in enumerate(shapes)})
    assert "--layout" in abreast("run", model, picture, status=1).stderr
    assert json.loads(abreast("run", model, picture, "--layout", "raw").stdout)["objects"] == []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_that_the_outputs_do_not_fit_is_refused(abreast, picture, tmp_path, layout):
    model = canned_model(tmp_path / "model.onnx", {"output": np.ones((3, 2))})
    assert layout in abreast("run", model, picture, "--layout", layout, status=1).stderr


NAMES = ["traffic light", "it's, say, a: {brace}", 'a "quoted" \\ one', "both ' and \"", "信号機 café 🚦"]


def labels_given(detect, *options, **metadata):
    line = detect(yolov8_of([(80, 64, 8, 8)] * CLASSES), *options, **metadata)
    return [found.get("label") for found in line["objects"]]


@pytest.mark.parametrize("literal", [repr, ascii, lambda names: repr(dict(reversed(names.items())))])
def test_labels_come_from_the_metadata(detect, literal):
    assert labels_given(detect, names=literal(dict(enumerate(NAMES)))) == NAMES


@pytest.mark.parametrize("names", ["", "{", "{0: 'open", "{0: 'a\\", "{-1: 'a', 99999999999999999999: 'b'}"])
def test_broken_names_do_not_stop_a_model(detect, names):
    assert len(labels_given(detect, names=names)) == CLASSES


@pytest.mark.parametrize(
    "start, newline, end",
    [("", "\n", "\n"), ("", "\n", ""), ("\ufeff", "\r\n", "\r\n\r\n\r\n")],
    ids=["unix", "unterminated", "windows"],
)
def test_a_labels_file_overrides_the_metadata(detect, tmp_path, start, newline, end):
    (tmp_path / "labels.txt").write_bytes((start + newline.join(NAMES) + end).encode())
    names = repr(dict(enumerate("abcde")))
    assert labels_given(detect, "--labels", tmp_path / "labels.txt", names=names) == NAMES
