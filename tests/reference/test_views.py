"""Split, Slice, Concat, Reshape and Transpose around convolutions, where the back end moves no data if it can."""

import itertools

import numpy as np
import pytest
from reference.cases import Cases

END = np.iinfo(np.int64).max


@pytest.fixture(params=[(1, 16), (2, 7)], ids=["one-aligned", "two-ragged"])
def scene(request):
    """A graph, a channel count, and a function that makes a fresh 6x8 image with that many channels."""
    batch, channels = request.param
    g = Cases()
    return g, channels, lambda: g.silu(g.image(batch, channels, 6, 8))


def test_concatenations_along_any_axis(check, scene):
    g, c, image = scene
    for axis in [0, 1, 2, 3, -3]:
        g.expect(g.concat(image(), image(), image(), axis=axis), f"axis {axis}")
        g.expect_through_conv(g.concat(image(), image(), axis=axis), 2 * c if axis % 4 == 1 else c, f"axis {axis}")
    g.expect(g.concat(image()), "of one")
    check(g)


def test_a_tensor_in_several_places(check, scene):
    g, c, image = scene
    x = image()
    g.expect_through_conv(g.concat(x, image(), x), 3 * c, "twice in one concatenation")
    x, y = image(), image()
    g.expect_through_conv(g.concat(x, y), 2 * c, "in two concatenations")
    g.expect_through_conv(g.concat(y, x), 2 * c, "in two concatenations")
    x = image()
    g.expect(g.concat(x, x), "twice in one output")
    g.expect(g.concat(x, image(), axis=2), "in two outputs")
    x = image()
    g.expect(x, "an output, concatenated and read")
    g.expect_through_conv(g.concat(image(), x), 2 * c)
    g.expect_through_conv(x, c)
    x = image()
    for view in [x, g.node("Identity", x), g.node("Identity", x), g.reshape(x, -1), g.transpose(x, 0, 2, 3, 1)]:
        g.expect(view, "several outputs view one tensor")
    check(g)


def test_nested_concatenations(check, scene):
    g, c, image = scene
    g.expect_through_conv(g.concat(g.concat(image(), image()), image()), 3 * c)
    g.expect(g.concat(g.concat(image(), image(), axis=2), g.concat(image(), image(), axis=2)))
    inner = g.concat(image(), image())
    g.expect(inner, "an output inside another")
    g.expect(g.concat(image(), inner, g.same_conv(inner, 2 * c, 3)))
    grown = image()
    for layer in range(1, 4):
        grown = g.concat(grown, g.same_conv(grown, layer * c, c))
    g.expect_through_conv(grown, 4 * c, "a dense block")
    check(g)


def test_inputs_and_constants_as_parts_and_outputs(check):
    g = Cases()
    x = g.feed(1, 5, 6, 8)
    g.expect(x, "an input")
    g.expect(g.node("Identity", x))
    g.expect(g.slice(x, 1, 1, 4))
    g.expect(g.tensor(g.random(2, 3)), "an initializer")
    g.expect(g.node("Relu", g.random(2, 3)), "folded to a constant")
    g.expect_through_conv(g.concat(x, g.image(1, 8, 6, 8), g.random(1, 3, 6, 8)), 16)
    g.feed(3)
    g.same_conv(x, 5, 5)
    check(g)


def test_a_reader_does_not_overwrite_what_another_still_needs(check, scene):
    g, c, image = scene
    x, y = image(), image()
    both = g.concat(x, y)
    g.expect(g.node("Add", g.same_conv(g.node("Neg", both), 2 * c, c), x))
    left, right = g.split(image(), [3, c - 3])
    g.expect(g.concat(g.node("Relu", left), left, g.node("Exp", right), right))
    x = g.slice(image(), 3, 0, 6)
    g.expect(g.node("Sub", x, g.transpose(x, 0, 1, 3, 2)))
    check(g)


def test_splits_along_any_axis(check, scene):
    g, c, image = scene
    for axis, sizes in [(1, [1, c - 4, 3]), (2, [2, 4]), (3, [5, 1, 2])]:
        for part in g.split(image(), sizes, axis):
            g.expect(part, f"axis {axis}")
        for part, size in zip(g.split(image(), sizes, axis), sizes, strict=True):
            g.expect_through_conv(part, size if axis == 1 else c, f"axis {axis}")
        g.expect_through_conv(g.concat(*g.split(image(), sizes, axis), axis=axis), c, "joined again")
        g.expect_through_conv(g.concat(*g.split(image(), sizes, axis)[::-1], axis=axis), c, "joined in reverse")
    g.expect_through_conv(g.multiple("Split", 2, image(), axis=-1)[1], c, "equal parts, one unread")
    check(g)


def test_slices_with_any_step(check, scene):
    g, c, image = scene
    ranges = [(1, 4, 1), (-3, END, 1), (0, END, 2), (1, 100, 3), (-1, -END, -1), (4, 0, -2), (2, 3, 1)]
    for axis, (start, end, step) in itertools.product([1, 2, 3], ranges):
        note = f"axis {axis} [{start}:{end}:{step}]"
        channels = len(range(c)[start:end:step]) if axis == 1 else c
        g.expect(g.slice(image(), axis, start, end, step), note)
        part = g.slice(image(), axis, start, end, step)
        g.expect_through_conv(part, channels, note)
        g.expect(g.same_conv(part, channels, channels, group=channels), f"depthwise {note}")
        g.expect(g.conv(part, channels, 9), f"pointwise {note}")
        g.expect(g.same_pool(part, 3), f"pooled {note}")
        g.expect(g.upsample(part), f"resized {note}")
    check(g)


def test_every_transpose(check, scene):
    g, _, image = scene
    for order in itertools.permutations(range(4)):
        g.expect(g.transpose(image(), *order), str(order))
        g.expect(g.reshape(g.transpose(image(), *order), 4, -1), f"{order} reshaped")
        shape = (2, 3, 4, 5)
        g.expect_through_conv(g.transpose(g.image(*shape), *order), shape[order[1]], str(order))
    g.expect(g.node("Transpose", image()), "reversed by default")
    check(g)


def test_reshapes(check, scene):
    g, c, image = scene
    for shape in [(-1,), (0, -1), (0, 0, -1), (0, -1, 8), (0, 0, 3, 2, 2, 4), (-1, 1, 48, 1)]:
        g.expect(g.node("Relu", g.reshape(image(), *shape)), str(shape))
    for shape in [(-1, c, 8, 6), (-1, 2 * c, 3, 8), (-1, 6, c, 8), (-1, 1, 6, 8), (-1, 48 * c, 1, 1)]:
        g.expect_through_conv(g.reshape(image(), *shape), shape[1], str(shape))
    g.expect(g.reshape(g.slice(image(), 3, 1, 7), 0, 0, -1), "of cut rows")
    g.expect(g.node("Flatten", image(), axis=2))
    g.expect_through_conv(g.node("Squeeze", g.node("Unsqueeze", image(), [0, 3]), [0, 3]), c)
    check(g)


def test_empty_tensors(check, scene):
    g, c, image = scene
    x = image()
    nothing = g.slice(x, 1, 3, 3)
    g.expect(nothing)
    g.expect(g.node("Sigmoid", g.slice(x, 2, 5, 2)))
    g.expect(g.transpose(nothing, 3, 2, 1, 0))
    g.expect(g.concat(nothing, nothing))
    g.expect_through_conv(g.concat(nothing, image(), nothing), c)
    g.expect_through_conv(g.concat(*g.split(image(), [0, c, 0])), c)
    g.expect(g.node("Add", g.feed(0, 3), g.feed(3)))
    check(g)


def test_the_blocks_of_real_detectors(check, scene):
    g, c, image = scene
    left, right = g.split(g.silu(g.conv(image(), c, 2 * c)), [c, c])
    deeper = g.node("Add", right, g.silu(g.same_conv(g.silu(g.same_conv(right, c, c)), c, c)))
    g.expect_through_conv(g.concat(left, right, deeper), 3 * c, "C2f")
    pyramid = [image()]
    for _ in range(3):
        pyramid.append(g.same_pool(pyramid[-1], 5))
    g.expect_through_conv(g.concat(*pyramid), 4 * c, "SPPF")
    fine = image()
    g.expect_through_conv(g.concat(g.upsample(g.conv(fine, c, c, (2, 2), strides=[2, 2])), fine), 2 * c, "FPN")
    for x, channels in [(image(), c), (g.feed(1, 3, 6, 8), 3)]:
        phases = [g.slice(g.slice(x, 2, row, END, 2), 3, column, END, 2) for column in (0, 1) for row in (0, 1)]
        g.expect_through_conv(g.concat(*phases), 4 * channels, "Focus")
    shuffled = g.transpose(g.reshape(g.concat(image(), image()), 0, 2, c, 6, 8), 0, 2, 1, 3, 4)
    g.expect_through_conv(g.reshape(shuffled, 0, 2 * c, 6, 8), 2 * c, "channel shuffle")
    x = image()
    g.expect(g.node("Mul", x, g.node("Sigmoid", g.conv(g.node("GlobalAveragePool", x), c, c))), "squeeze and excite")
    check(g)


def test_the_heads_of_real_detectors(check, scene):
    g, c, image = scene
    levels = [image(), g.conv(image(), c, c, (2, 2), strides=[2, 2])]
    anchors = [g.transpose(g.reshape(g.conv(x, c, 21), 0, 3, 7, -1), 0, 1, 3, 2) for x in levels]
    decoded = [g.split(g.node("Sigmoid", x), [2, 2, 3], 3) for x in anchors]
    rows = [g.concat(g.node("Mul", xy, 2.0), g.node("Pow", wh, 2.0), rest, axis=3) for xy, wh, rest in decoded]
    g.expect(g.concat(*(g.reshape(x, 0, -1, 7) for x in rows)), "YOLOv5")
    columns = g.concat(*(g.reshape(g.concat(g.conv(x, c, 64), g.conv(x, c, 5)), 0, 69, -1) for x in levels), axis=2)
    bins, scores = g.split(columns, [64, 5])
    odds = g.node("Softmax", g.transpose(g.reshape(bins, 0, 4, 16, -1), 0, 2, 1, 3), axis=1)
    g.expect(g.concat(g.reshape(g.conv(odds, 16, 1, bias=False), 0, 4, -1), g.node("Sigmoid", scores)), "YOLOv8")
    query, key, value = g.split(g.reshape(g.conv(image(), c, 32), 0, 2, 16, 48), [4, 4, 8], 2)
    weights = g.node("Softmax", g.node("Mul", g.node("MatMul", g.transpose(query, 0, 1, 3, 2), key), 0.5), axis=-1)
    mixed = g.reshape(g.node("MatMul", value, g.transpose(weights, 0, 1, 3, 2)), 0, 16, 6, 8)
    positions = g.same_conv(g.reshape(value, 0, 16, 6, 8), 16, 16, group=16)
    g.expect_through_conv(g.node("Add", mixed, positions), 16, "YOLO11's attention")
    check(g)


def test_integer_tensors_move_like_floats(check):
    g = Cases()
    for dtype in (np.uint8, np.int32, np.int64):
        x = g.given(g.rng.integers(0, 200, (2, 5, 6)).astype(dtype))
        g.expect(g.concat(g.slice(g.transpose(x, 0, 2, 1), 1, -1, 0, -2), g.reshape(x, 2, 6, 5)), dtype=dtype)
    check(g)
