"""A graph of seeded random weights and inputs that holds many cases, each as one of its outputs."""

import math

import numpy as np

from bench.tools.onnx_builder import Builder


class Cases(Builder):
    def __init__(self, opset=17, seed=0):
        super().__init__(opset)
        self.rng = np.random.default_rng(seed)
        self.feeds = {}
        self.notes = {}

    def random(self, *shape, scale=1.0):
        return np.array(self.rng.standard_normal(shape) * scale, np.float32)

    def positive(self, *shape):
        return np.array(self.rng.uniform(0.5, 2, shape), np.float32)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def given(self, array, dims=None):
        """A new input, which is fed `array`."""
        name = self.input(f"x{len(self.feeds)}", dims or array.shape, array.dtype)
        self.feeds[name] = array
        return name

    def feed(self, *shape):
        return self.given(self.random(*shape))

    def image(self, batch, channels, *size):
        """A convolution's result, which the back end is free to keep in its own layout."""
        return self.conv(self.feed(batch, 4, *size), 4, channels, (1,) * len(size))

    def expect(self, tensor, note="", dtype=np.float32):
        self.output(tensor, dtype=dtype)
        self.notes[tensor] = note

    def expect_through_conv(self, tensor, channels, note=""):
        """Checks `tensor` as an intermediate that a convolution reads."""
        self.expect(self.same_conv(tensor, channels, 5), note)

    def conv(self, x, inputs, outputs, kernel=(1, 1), group=1, bias=True, **attributes):
        shape = (outputs, inputs // group, *kernel)
        weights = self.random(*shape, scale=math.prod(shape[1:]) ** -0.5)
        operands = [weights, self.random(outputs, scale=0.3)] if bias else [weights]
        return self.node("Conv", x, *operands, group=group, kernel_shape=kernel, **attributes)

    def same_conv(self, x, inputs, outputs, side=3, group=1):
        return self.conv(x, inputs, outputs, (side, side), group, pads=[side // 2] * 4)

    def batch_norm(self, x, channels, **attributes):
        statistics = [self.random(channels) for _ in range(3)]
        return self.node("BatchNormalization", x, *statistics, self.positive(channels), **attributes)

    def silu(self, x):
        return self.node("Mul", x, self.node("Sigmoid", x))

    def concat(self, *parts, axis=1):
        return self.node("Concat", *parts, axis=axis)

    def split(self, x, sizes, axis=1):
        return self.multiple("Split", len(sizes), x, sizes, axis=axis)

    def slice(self, x, axis, start, end, step=1):
        return self.node("Slice", x, [start], [end], [axis], [step])

    def reshape(self, x, *shape):
        return self.node("Reshape", x, shape)

    def transpose(self, x, *order):
        return self.node("Transpose", x, perm=order)

    def same_pool(self, x, side):
        return self.node("MaxPool", x, kernel_shape=[side, side], pads=[side // 2] * 4)

    def upsample(self, x):
        scales = np.float32([1, 1, 2, 2])
        return self.node("Resize", x, None, scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")
