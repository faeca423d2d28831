"""Small detectors with random weights under the heads of real exports."""

import numpy as np
from reference.cases import Cases

from bench.tools.decoding import grid_cells

SIZE = HEIGHT, WIDTH = 96, 160
STRIDES = (8, 16, 32)
DEPTH, BINS = 16, 16
MOST_OBJECTS = 10000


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


def beside_its_softmax(g, x):
    """Both readers need a channels-last copy, and the second needs more pixels of it."""
    x = g.node("Tanh", g.block(x))
    return g.node("Add", g.node("Softmax", x, axis=1), g.block(x))


def with_its_mirror_image(g, x):
    x = g.block(x)
    return g.node("Add", x, g.slice(x, 3, -1, -WIDTH, -1))


# What yolov8() may take as its `branch` and its `tail`.
BRANCHES = {
    "residual": with_a_residual,
    "stride": through_a_coarser_map,
    "dilation": lambda g, x: g.block(g.block(g.block(x), pads=[2, 3, 2, 3], dilations=[2, 3])),
    "one-sided padding": lambda g, x: g.block(g.block(g.block(x), pads=[2, 0, 0, 2])),
    "shrinking": lambda g, x: g.block(g.block(g.block(x), pads=[2] * 4), pads=[0] * 4),
    "depthwise": lambda g, x: g.block(g.block(g.block(x), group=DEPTH), group=4),
    "global mean": gated_by_its_mean,
    "mirror": with_its_mirror_image,
    "softmax beside a window": beside_its_softmax,
    "softmax along rows": lambda g, x: g.node("Softmax", g.block(x), axis=3),
}
TAILS = {
    "next anchor": lambda g, x: g.concat(g.slice(x, 2, 1, MOST_OBJECTS), g.slice(x, 2, 0, 1), axis=2),
    "largest of all": lambda g, x: g.node("Div", x, g.node("ReduceMax", x, axes=[2])),
}
