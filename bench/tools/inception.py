"""Inception-v3 with seeded random weights, channels first as PyTorch exports it or channels last as tf2onnx does."""

import math
from typing import NamedTuple

import numpy as np

from bench.tools.onnx_builder import Builder

CLASSES = 1000
Kernel = tuple[int, int]
POINT, SQUARE = (1, 1), (3, 3)


class Map(NamedTuple):
    name: str
    channels: int


class Inception(Builder):
    """Both forms have the same weights and give the same logits; Keras's ends in a softmax.

    `side` is at least 75. Each layer's channels are divided by `thinning`.
    """

    def __init__(self, side: int = 299, channels_last: bool = False, thinning: int = 1) -> None:
        super().__init__(opset=13 if channels_last else 17)
        self.random, self.thinning = np.random.default_rng(3), thinning
        if channels_last:
            image = self.node("Transpose", self.input("input", ["batch", side, side, 3]), perm=[0, 3, 1, 2])
        else:
            image = self.input("input", ["batch", 3, side, side])
        x = self.stem(Map(image, 3))
        for pooled in (32, 64, 64):
            x = self.block_of_squares(x, pooled)
        x = self.first_reduction(x)
        for inner in (128, 160, 160, 192):
            x = self.block_of_strips(x, inner)
        x = self.forked_block(self.forked_block(self.second_reduction(x)))
        self.classify(x, channels_last)

    def conv(self, x: Map, channels: int, kernel: Kernel = POINT, stride: int = 1, padded: bool = True) -> Map:
        """Both exporters fold the normalization that follows into its weights."""
        channels //= self.thinning
        shape = (channels, x.channels, *kernel)
        weights = (self.random.random(shape, np.float32) - 0.5) * math.sqrt(24 / math.prod(shape[1:]))
        bias = (self.random.random(channels, np.float32) - 0.5) / 5
        pads = [side // 2 if padded and stride == 1 else 0 for side in kernel] * 2
        y = self.node("Conv", x.name, weights, bias, kernel_shape=kernel, strides=[stride] * 2, pads=pads)
        return Map(self.node("Relu", y), channels)

    def chain(self, x: Map, *layers: tuple[int, Kernel]) -> Map:
        for channels, kernel in layers:
            x = self.conv(x, channels, kernel)
        return x

    def halved(self, x: Map) -> Map:
        return Map(self.node("MaxPool", x.name, kernel_shape=SQUARE, strides=[2, 2]), x.channels)

    def averaged(self, x: Map, channels: int) -> Map:
        pooled = self.node("AveragePool", x.name, kernel_shape=SQUARE, strides=[1, 1], pads=[1] * 4)
        return self.conv(Map(pooled, x.channels), channels)

    def joined(self, *parts: Map) -> Map:
        return Map(self.node("Concat", *(part.name for part in parts), axis=1), sum(part.channels for part in parts))

    def stem(self, x: Map) -> Map:
        x = self.conv(self.conv(x, 32, SQUARE, stride=2), 32, SQUARE, padded=False)
        x = self.conv(self.halved(self.conv(x, 64, SQUARE)), 80)
        return self.halved(self.conv(x, 192, SQUARE, padded=False))

    def block_of_squares(self, x: Map, pooled: int) -> Map:
        wide, deep = self.chain(x, (48, POINT), (64, (5, 5))), self.chain(x, (64, POINT), (96, SQUARE), (96, SQUARE))
        return self.joined(self.conv(x, 64), wide, deep, self.averaged(x, pooled))

    def first_reduction(self, x: Map) -> Map:
        deep = self.conv(self.chain(x, (64, POINT), (96, SQUARE)), 96, SQUARE, stride=2)
        return self.joined(self.conv(x, 384, SQUARE, stride=2), deep, self.halved(x))

    def block_of_strips(self, x: Map, inner: int) -> Map:
        row, column = (1, 7), (7, 1)
        once = self.chain(x, (inner, POINT), (inner, row), (192, column))
        twice = self.chain(x, (inner, POINT), (inner, column), (inner, row), (inner, column), (192, row))
        return self.joined(self.conv(x, 192), once, twice, self.averaged(x, 192))

    def second_reduction(self, x: Map) -> Map:
        shallow = self.conv(self.conv(x, 192), 320, SQUARE, stride=2)
        deep = self.conv(self.chain(x, (192, POINT), (192, (1, 7)), (192, (7, 1))), 192, SQUARE, stride=2)
        return self.joined(shallow, deep, self.halved(x))

    def forked_block(self, x: Map) -> Map:
        trunks = self.conv(x, 384), self.chain(x, (448, POINT), (384, SQUARE))
        forks = [self.joined(self.conv(trunk, 384, (1, 3)), self.conv(trunk, 384, (3, 1))) for trunk in trunks]
        return self.joined(self.conv(x, 320), *forks, self.averaged(x, 192))

    def classify(self, x: Map, as_keras: bool) -> None:
        weights = (self.random.random((CLASSES, x.channels), np.float32) - 0.5) / math.sqrt(x.channels)
        bias, pooled = self.random.random(CLASSES, np.float32), self.node("GlobalAveragePool", x.name)
        if as_keras:
            logits = self.node("Add", self.node("MatMul", self.node("Squeeze", pooled, [2, 3]), weights.T), bias)
            scores = self.node("Softmax", logits, to_name="predictions")
        else:
            scores = self.node("Gemm", self.node("Flatten", pooled), weights, bias, transB=1, to_name="logits")
        self.output(scores, ["batch", CLASSES])
