"""Conv, and what is fused into it, against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from reference.cases import Cases

CHANNELS = [1, 3, 7, 16, 17, 80, 255]
MAPS = [(1, 1), (1, 9), (9, 1), (2, 3), (5, 7), (12, 13), (20, 20), (45, 37)]
KERNELS = [(1, 1), (2, 2), (3, 3), (5, 5), (6, 6), (7, 7), (1, 7), (3, 1), (2, 5)]


def add_conv(g, inputs, outputs, size, kernel, batch=1, **attributes):
    """Adds the case twice: between the graph's own input and output, and between two other convolutions."""
    note = f"{batch}x{inputs}x{size} to {outputs}, kernel {kernel}, {attributes}"
    g.expect(g.conv(g.feed(batch, inputs, *size), inputs, outputs, kernel, **attributes), note)
    inner = g.conv(g.image(batch, inputs, *size), inputs, outputs, kernel, **attributes)
    g.expect(g.conv(inner, outputs, 3, (1,) * len(size)), f"inner {note}")


def same(kernel):
    return [side // 2 for side in kernel] * 2


@pytest.mark.parametrize("kernel", [(1, 1), (3, 3)], ids=str)
def test_any_channel_counts(check, kernel):
    g = Cases()
    for inputs, outputs in itertools.product(CHANNELS, CHANNELS):
        add_conv(g, inputs, outputs, (7, 9), kernel, pads=same(kernel))
    check(g)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_any_map_size_and_stride(check, kernel):
    g = Cases()
    for size, strides in itertools.product(MAPS, [(1, 1), (2, 2), (3, 1)]):
        add_conv(g, g.pick([3, 8, 17]), g.pick([7, 16, 40]), size, kernel, strides=strides, pads=same(kernel))
    check(g)


def test_every_row_length_up_to_a_few_tiles(check):
    g = Cases()
    for width, kernel in itertools.product(range(1, 34), [(1, 1), (3, 3)]):
        add_conv(g, 16, 24, (3, width), kernel, pads=same(kernel))
    check(g)


def test_wide_3x3_layers_with_any_padding(check):
    g = Cases()
    sizes = [(4, 4), (13, 18), (20, 20), (45, 37)]
    for size, pads in itertools.product(sizes, [[1, 1, 1, 1], [0, 0, 0, 0], [2, 0, 1, 3]]):
        add_conv(g, g.pick([32, 64, 72]), g.pick([32, 64, 80]), size, (3, 3), g.pick([1, 2]), pads=pads)
    check(g)


def test_long_sums(check):
    g = Cases()
    add_conv(g, 2048, 40, (5, 6), (1, 1))
    add_conv(g, 520, 33, (6, 7), (3, 3), pads=[1] * 4)
    add_conv(g, 1030, 24, (9, 9), (3, 3), strides=[2, 2])
    check(g)


@pytest.mark.parametrize("seed", range(3))
def test_dilations_strides_and_uneven_padding_together(check, seed):
    g = Cases(seed=seed)
    for _ in range(25):
        kernel = g.pick(KERNELS)
        dilations, strides = g.rng.integers(1, 4, (2, 2)).tolist()
        size = [(k - 1) * d + int(g.rng.integers(1, 12)) for k, d in zip(kernel, dilations, strict=True)]
        geometry = {"dilations": dilations, "strides": strides, "pads": g.rng.integers(0, 5, 4).tolist()}
        group = g.pick([1, 1, 2, 18])
        add_conv(g, 18, 18, size, kernel, g.pick([1, 2, 3]), group=group, bias=g.pick([True, False]), **geometry)
    check(g)


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER", "VALID", "NOTSET"])
def test_automatic_padding(check, auto_pad):
    g = Cases()
    for kernel, stride, size in itertools.product([(1, 1), (2, 2), (3, 3), (6, 5)], [1, 2, 3], [(9, 10), (12, 7)]):
        add_conv(g, 5, 9, size, kernel, strides=[stride] * 2, auto_pad=auto_pad)
    check(g)


def test_groups(check):
    g = Cases()
    shapes = [(2, 3, 5), (4, 8, 8), (3, 16, 17), (32, 4, 4), (5, 1, 3), (6, 2, 1), (16, 1, 2)]
    for (group, inputs, outputs), kernel in itertools.product(shapes, [(1, 1), (3, 3)]):
        add_conv(g, group * inputs, group * outputs, (9, 11), kernel, 2, group=group, pads=same(kernel))
    check(g)


@pytest.mark.parametrize("kernel", [(1, 1), (3, 3), (5, 5), (7, 7), (1, 3)], ids=str)
def test_depthwise(check, kernel):
    g = Cases()
    for channels, stride, _ in itertools.product(CHANNELS, [1, 2], range(2)):
        add_conv(g, channels, channels, g.pick(MAPS), kernel, group=channels, strides=[stride] * 2, pads=same(kernel))
    check(g)


def test_one_dimension(check):
    g = Cases()
    for side, stride, group in itertools.product([1, 3, 10], [1, 2, 5], [1, 2, 6]):
        add_conv(g, 6, 12 if group < 6 else 6, (50,), (side,), 2, group=group, strides=[stride], pads=[side // 2, 0])
    add_conv(g, 1, 17, (64,), (3,), dilations=[4])
    check(g)


def test_attributes_left_to_their_defaults(check):
    g = Cases()
    g.expect(g.node("Conv", g.feed(1, 3, 8, 9), g.random(5, 3, 3, 2)))
    g.expect(g.node("Conv", g.feed(1, 3, 8, 9), g.random(5, 3, 3, 2), None))
    check(g)


def test_weights_shared_by_unlike_convolutions(check):
    g = Cases()
    weights, bias = g.tensor(g.random(32, 32, 3, 3, scale=0.1)), g.tensor(g.random(32))
    x = g.image(1, 32, 12, 12)
    g.expect(g.node("Conv", x, weights, bias, pads=[1] * 4))
    g.expect(g.node("Conv", x, weights, strides=[2, 2]))
    g.expect(g.batch_norm(g.node("Conv", x, weights, bias), 32))
    g.expect(g.batch_norm(g.node("Conv", x, weights, bias), 32))
    check(g)


ACTIVATIONS = {
    "relu": lambda g, x: g.node("Relu", x),
    "leaky": lambda g, x: g.node("LeakyRelu", x, alpha=0.1),
    "sigmoid": lambda g, x: g.node("Sigmoid", x),
    "silu": lambda g, x: g.silu(x),
    "silu-swapped": lambda g, x: g.node("Mul", g.node("Sigmoid", x), x),
    "clip": lambda g, x: g.node("Clip", x, -0.25, 0.75),
    "clip-above": lambda g, x: g.node("Clip", x, None, 0.5),
    "hard-sigmoid": lambda g, x: g.node("HardSigmoid", x, alpha=0.3, beta=0.4),
    "hard-swish": lambda g, x: g.node("HardSwish", x),
    "tanh": lambda g, x: g.node("Tanh", x),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_and_residuals_in_either_order(check, name):
    g, act = Cases(), ACTIVATIONS[name]
    tails = {
        "alone": lambda y, x: act(g, y),
        "twice": lambda y, x: act(g, act(g, y)),
        "then add": lambda y, x: g.node("Add", act(g, y), x),
        "then add, swapped": lambda y, x: g.node("Add", x, act(g, y)),
        "after add": lambda y, x: act(g, g.node("Add", y, x)),
        "around add": lambda y, x: act(g, g.node("Add", x, act(g, y))),
        "two adds": lambda y, x: g.node("Add", act(g, g.node("Add", y, x)), x),
        "added to its own input": lambda y, x: g.node("Add", act(g, y), y),
    }
    layers = [(17, 1, 1), (32, 3, 1), (20, 3, 20)]
    for (channels, side, group), (note, tail) in itertools.product(layers, tails.items()):
        note += f", {channels} channels, {side}x{side}, group {group}"
        x = g.image(1, channels, 9, 10)
        g.expect(tail(g.same_conv(x, channels, channels, side, group), x), note)
        g.expect_through_conv(tail(g.same_conv(x, channels, channels, side, group), x), channels, f"inner {note}")
    check(g)


def test_activations_far_from_zero(check):
    g = Cases()
    x = g.given(np.float32([-1e4, -200, -104, -88, -20, 0, 20, 88, 104, 200]).reshape(1, 1, 2, 5))
    for name, act in ACTIVATIONS.items():
        g.expect(act(g, g.node("Conv", x, np.ones((3, 1, 1, 1), np.float32))), name)
    check(g)


def test_patterns_that_only_resemble_a_fusion(check):
    g = Cases()
    x = g.image(1, 16, 6, 6)

    def layer():
        return g.same_conv(x, 16, 16)

    y = layer()
    gate = g.node("Sigmoid", y)
    g.expect(gate, "the sigmoid of a SiLU is an output too")
    g.expect(g.node("Mul", y, gate))
    y = layer()
    g.expect(y, "the sum before an activation is an output too")
    g.expect(g.node("Relu", y))
    y = layer()
    g.expect(g.node("Add", y, y), "added to itself")
    g.expect(g.node("Mul", layer(), g.node("Sigmoid", layer())), "gated by another tensor")
    g.expect(g.node("Add", layer(), g.node("Relu", layer())), "the residual is computed later")
    g.expect(g.node("Add", layer(), g.feed(1, 16, 6, 6)), "the residual is an input")
    g.expect(g.node("Add", layer(), g.transpose(x, 0, 1, 3, 2)), "the residual is transposed")
    g.expect(g.batch_norm(g.node("Relu", layer()), 16), "normalised after the activation")
    g.expect(g.node("Mul", g.node("Add", layer(), x), g.random(16, 1, 1)), "scaled after the residual")
    shapes = [(), (1,), (6,), (6, 1), (16, 1, 1), (1, 16, 1, 1), (1, 16, 6, 6), (3, 16, 1, 1), (1, 1, 16, 1, 1)]
    for shape, op in itertools.product(shapes, ["Add", "Mul", "Sub"]):
        g.expect(g.node(op, g.random(*shape), layer()), f"constant {shape}")
        g.expect(g.node(op, layer(), g.feed(*shape)), f"input {shape}")
    g.expect(g.node("Add", g.same_conv(x, 16, 6), g.random(6)), "a row as long as the channels is no bias")
    check(g)


def test_batch_normalization(check):
    g = Cases()
    for channels in CHANNELS:
        g.expect(g.batch_norm(g.feed(2, channels, 5, 6), channels), f"{channels} alone")
        for bias in (True, False):
            y = g.conv(g.image(1, 8, 5, 6), 8, channels, (3, 3), bias=bias)
            g.expect(g.node("Relu", g.batch_norm(y, channels, epsilon=0.1)), f"{channels} after a convolution")
        y = g.batch_norm(g.node("Relu", g.image(1, channels, 5, 6)), channels)
        g.expect_through_conv(y, channels, f"{channels} before a padded convolution")
    g.expect(g.batch_norm(g.feed(4, 7), 7))
    g.expect(g.batch_norm(g.feed(2, 7, 9), 7))
    check(g)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_a_pointwise_convolution_of_an_upsampled_part(check, mode):
    g = Cases()
    for place, others in [(0, [5]), (0, [16, 3]), (1, [7]), (2, [4, 9]), (1, [4, 9])]:
        parts = [g.image(2, channels, 6, 10) for channels in others]
        parts.insert(place, g.node("Resize", g.image(2, 17, 3, 5), None, np.float32([1, 1, 2, 2]), mode=mode))
        joined, channels = g.concat(*parts), 17 + sum(others)
        note = f"part {place} among {others}"
        g.expect(g.silu(g.conv(joined, channels, 20)), note)
        g.expect(g.node("Add", g.silu(g.conv(joined, channels, 8, bias=False)), g.image(2, 8, 6, 10)), note)
    check(g)
