"""Heads computed only for the anchors that pass the threshold, against whole heads and against ONNX Runtime."""

import cv2
import numpy as np
import pytest
from reference.cases import Cases
from reference.exactness import onnx_runtime

from tools.decoding import decode, grid_cells
from tools.detectors import MODELS, json_lines, objects_of, read_picture
from tools.preparation import Preparation, settings_of

SIZE = HEIGHT, WIDTH = 96, 160
STRIDES = (8, 16, 32)
DEPTH, BINS = 16, 16
MOST_OBJECTS = 10000
CORNERS = [(0, 0), (0, WIDTH - 1), (HEIGHT - 1, 0), (HEIGHT - 1, WIDTH - 1)]
# Each frame's white dots, as rows and columns. No frame has one where the frame before it does.
DOTS = [[(44, 75)], CORNERS, [], [(20, 100), (20, 108), (28, 116), (70, 40), (50, 0)]]


class Detector(Cases):
    """Random weights under a real head, which scores high in the cells that hold a white dot."""

    def __init__(self, classes=3, batch=1, white=1):
        super().__init__()
        self.classes, self.batch = classes, batch
        image = self.node("Div", self.input("images", [batch, 3, *SIZE]), float(white))
        x = self.silu(self.conv(self.node("Sub", image, 0.25), 3, DEPTH, (4, 4), strides=[4, 4]))
        self.levels = []
        for stride in STRIDES:
            x = self.block(self.node("Mul", x, 4.0), strides=[2, 2])
            self.levels.append((x, self.node("MaxPool", image, kernel_shape=[stride] * 2, strides=[stride] * 2)))

    def block(self, x, group=1, pads=(1, 1, 1, 1), **attributes):
        return self.silu(self.conv(x, DEPTH, DEPTH, (3, 3), group, pads=pads, **attributes))

    def predict(self, x, brightest, scored):
        """A 1x1 convolution. The channels that are `scored` rise with the brightest pixel of their cell."""
        scored = np.float32(scored)
        weights = np.hstack([self.random(len(scored), DEPTH, scale=0.1), np.outer(scored, np.float32([5, 5, 5]))])
        return self.node("Conv", self.concat(x, brightest), weights[:, :, None, None], -12 * scored)

    def flat(self, maps, channels):
        return self.concat(*(self.reshape(x, self.batch, channels, -1) for x in maps), axis=2)

    def finish(self, output):
        self.output(output)
        return self


def two_blocks(g, x):
    return g.block(g.block(x))


def yolov8(branch=two_blocks, tail=None, joined=False, **options):
    """Exports before Ultralytics 8.4 have boxes and scores `joined` at each level, and split them again."""
    g = Detector(**options)
    near_bins_first, maps = np.tile(-0.8 * np.arange(BINS, dtype=np.float32), 4), []
    for x, brightest in g.levels:
        box = g.node("Conv", branch(g, x), g.random(4 * BINS, DEPTH, 1, 1), near_bins_first)
        maps.append((box, g.predict(g.block(x), brightest, [1] * g.classes)))
    sizes = [4 * BINS, g.classes]
    if joined:
        box, logits = g.split(g.flat([g.concat(*pair) for pair in maps], sum(sizes)), sizes)
    else:
        box, logits = map(g.flat, zip(*maps, strict=True), sizes)
    odds = g.node("Softmax", g.transpose(g.reshape(box, g.batch, 4, BINS, -1), 0, 2, 1, 3), axis=1)
    sides = g.reshape(g.node("Conv", odds, np.arange(BINS, dtype=np.float32).reshape(1, BINS, 1, 1)), g.batch, 4, -1)
    before, after = g.split(tail(g, sides) if tail else sides, [2, 2])
    cells = grid_cells(SIZE).T[None]
    low, high = g.node("Sub", cells[:, :2] + 0.5, before), g.node("Add", cells[:, :2] + 0.5, after)
    boxes = g.concat(g.node("Div", g.node("Add", low, high), 2.0), g.node("Sub", high, low))
    return g.finish(g.concat(g.node("Mul", boxes, cells[:, 2:]), g.node("Sigmoid", logits)))


def yolov5(**options):
    g = Detector(**options)
    columns, rows = 5 + g.classes, []
    for (x, brightest), stride in zip(g.levels, STRIDES, strict=True):
        height, width = HEIGHT // stride, WIDTH // stride
        y = g.predict(x, brightest, ([0, 0, 0, 0, 1] + [0] * g.classes) * 3)
        y = g.node("Sigmoid", g.transpose(g.reshape(y, g.batch, 3, columns, height, width), 0, 1, 3, 4, 2))
        centre, size, scores = g.split(y, [2, 2, 1 + g.classes], axis=4)
        grid = np.float32(np.stack(np.meshgrid(range(width), range(height)), -1)) - 0.5
        centre = g.node("Mul", g.node("Add", g.node("Mul", centre, 2.0), grid), float(stride))
        size = g.node("Mul", g.node("Pow", g.node("Mul", size, 2.0), 2.0), g.positive(1, 3, 1, 1, 2) * stride)
        rows.append(g.reshape(g.concat(centre, size, scores, axis=4), g.batch, -1, columns))
    return g.finish(g.concat(*rows, axis=1))


def yolox(**options):
    g = Detector(white=255, **options)
    maps = []
    for x, brightest in g.levels:
        for_boxes, for_classes = two_blocks(g, x), g.block(g.block(x, group=DEPTH))
        objectness = g.node("Sigmoid", g.predict(for_boxes, brightest, [1]))
        scores = g.node("Sigmoid", g.conv(for_classes, DEPTH, g.classes))
        maps.append(g.concat(g.conv(for_boxes, DEPTH, 4), objectness, scores))
    return g.finish(g.transpose(g.flat(maps, 5 + g.classes), 0, 2, 1))


def with_a_residual(g, x):
    x = g.block(x)
    return g.block(g.node("Add", x, two_blocks(g, x)))


def through_a_coarser_map(g, x):
    return g.block(g.block(g.upsample(g.block(x)), strides=[2, 2]))


def gated_by_its_mean(g, x):
    x = g.block(x)
    return g.node("Mul", x, g.node("Sigmoid", g.node("GlobalAveragePool", x)))


def with_its_mirror_image(g, x):
    x = g.block(x)
    return g.node("Add", x, g.slice(x, 3, -1, -WIDTH, -1))


BRANCHES = {
    "residual": with_a_residual,
    "stride": through_a_coarser_map,
    "dilation": lambda g, x: g.block(g.block(g.block(x), pads=[2, 3, 2, 3], dilations=[2, 3])),
    "one-sided padding": lambda g, x: g.block(g.block(g.block(x), pads=[2, 0, 0, 2])),
    "shrinking": lambda g, x: g.block(g.block(g.block(x), pads=[2] * 4), pads=[0] * 4),
    "depthwise": lambda g, x: g.block(g.block(g.block(x), group=DEPTH), group=4),
    "global mean": gated_by_its_mean,
    "mirror": with_its_mirror_image,
    "softmax along rows": lambda g, x: g.node("Softmax", g.block(x), axis=3),
}
TAILS = {
    "next anchor": lambda g, x: g.concat(g.slice(x, 2, 1, MOST_OBJECTS), g.slice(x, 2, 0, 1), axis=2),
    "largest of all": lambda g, x: g.node("Div", x, g.node("ReduceMax", x, axes=[2])),
}


def assert_among(wanted, among, confidence, note):
    """Every object of `wanted` is in `among`, but for those that rounding could put below the threshold."""
    sure = wanted.take(wanted.scores > confidence * 1.001)
    alike = (sure.classes[:, None] == among.classes) & np.isclose(sure.scores[:, None], among.scores, 1e-3, 0)
    found = (alike & (np.abs(sure.boxes[:, None] - among.boxes) < 0.05).all(2)).any(1)
    assert found.all(), f"{note}: {(~found).sum()} of {len(found)} are missing: {sure.take(~found)}"


@pytest.fixture
def compare(abreast, tmp_path):
    """Runs pictures of the model's own size as one camera, without NMS, and returns the objects at two thresholds."""

    def run(model, layout, pictures, confidences, batch=1):
        (tmp_path / "frames").mkdir()
        for index, picture in enumerate(pictures):
            cv2.imwrite(str(tmp_path / "frames" / f"{index}.png"), picture)
        preparation = Preparation(settings_of(layout), pictures[0].shape[:2], pictures[0].shape[:2])
        tensors = np.stack([preparation.tensor(picture).repeat(batch, 0) for picture in pictures])
        outputs = [[y[0] for y in onnx_runtime(model, {"images": x}).values()] for x in tensors]
        decoded = [decode(layout, output, preparation, min(confidences), 1, MOST_OBJECTS) for output in outputs]

        def objects(confidence, *options):
            options += ("--layout", layout, "--conf", confidence, "--iou", 1, "--max-objects", MOST_OBJECTS)
            return [
                objects_of(line) for line in json_lines(abreast("run", model, tmp_path / "frames", *options).stdout)
            ]

        whole, results = objects(min(confidences), "--outputs", tmp_path / "outputs"), []
        for confidence, threads in zip(confidences, (1, 3), strict=True):
            results.append(objects(confidence, "--threads", threads))
            for frame, (got, ours, theirs) in enumerate(zip(results[-1], whole, decoded, strict=True)):
                for name, want in [("the whole head", ours), ("ONNX Runtime", theirs)]:
                    assert_among(want, got, confidence, f"frame {frame} above {confidence}, from {name}")
                    assert_among(got, want, confidence, f"frame {frame} above {confidence}, in {name}")
        return results

    return run


@pytest.fixture
def check_detector(compare, tmp_path):
    def run(g, layout):
        pictures = np.random.default_rng(0).integers(0, 128, (len(DOTS), *SIZE, 3), np.uint8)
        for picture, dots in zip(pictures, DOTS, strict=True):
            for dot in dots:
                picture[dot] = 255
        few, many = compare(g.save(tmp_path / "model.onnx"), layout, pictures, (0.3, 0.005), g.batch)
        for dots, sure, unsure in zip(DOTS, few, many, strict=True):
            assert len(dots) <= len(sure.scores) <= 9 * len(dots) and len(sure.scores) < len(unsure.scores)

    return run


@pytest.mark.parametrize("options", [{}, {"classes": 1, "batch": 2}], ids=["plain", "one class in a batch of two"])
@pytest.mark.parametrize("head", [yolov8, yolov5, yolox])
def test_a_head_gives_the_objects_of_the_whole(check_detector, head, options):
    check_detector(head(**options), head.__name__)


def test_boxes_and_scores_may_be_joined_and_split_again(check_detector):
    check_detector(yolov8(joined=True), "yolov8")


@pytest.mark.parametrize("branch", BRANCHES)
def test_a_box_branch_gets_every_pixel_that_it_reads(check_detector, branch):
    check_detector(yolov8(BRANCHES[branch]), "yolov8")


@pytest.mark.parametrize("tail", TAILS)
def test_a_box_may_depend_on_anchors_that_fail(check_detector, tail):
    check_detector(yolov8(tail=TAILS[tail]), "yolov8")


@pytest.mark.parametrize("name", MODELS)
def test_a_real_model_gives_the_objects_of_its_whole_head(compare, data, name):
    size = (416, 416) if name == "yolox_nano" else (640, 640)
    files = sorted((data / "coco128-val" / "images").iterdir())[:3:2]
    pictures = [cv2.resize(read_picture(file), size) for file in files]
    few, many = compare(data / "models" / f"{name}.onnx", MODELS[name], pictures, (0.25, 0.02))
    assert all(0 < len(sure.scores) < len(unsure.scores) for sure, unsure in zip(few, many, strict=True))
