"""Tiny models and footage for the command's tests, and ways to read what it wrote."""

import json
import subprocess

import cv2
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIDE = 64  # The colour detector's input, and the test footage.
CELL = 16
NAMES = {"names": "{0: 'red', 1: 'green', 2: 'blue'}"}  # As its metadata.
ENCODERS = {
    ".avi": "jpegenc quality=95 ! avimux",
    ".mp4": "jpegenc quality=95 ! qtmux faststart=true",
    ".mov": "jpegenc quality=95 ! qtmux",
    ".mkv": "vp8enc deadline=1 max-quantizer=4 ! matroskamux",
}
LIVE = f"gst:videotestsrc is-live=true pattern=red ! video/x-raw,width={SIDE},height={SIDE},framerate=100/1"


def save_model(path, nodes, inputs, outputs, constants=None, metadata=None, element=TensorProto.FLOAT):
    """`inputs` and `outputs` map names to shapes, and `constants` to arrays."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, element, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info(name, element, shape) for name, shape in outputs.items()],
        [numpy_helper.from_array(array, name) for name, array in (constants or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def save_identity(path, shape, outputs=("y",), element=TensorProto.FLOAT):
    nodes = [helper.make_node("Identity", ["x"], [name]) for name in outputs]
    return save_model(path, nodes, {"x": shape}, dict.fromkeys(outputs, shape), element=element)


def save_detector(path, metadata=None):
    """A YOLOv8 head with a box for each cell of a grid, whose classes score the cell's mean red, green and blue."""
    cells = (SIDE // CELL) ** 2
    y, x = np.mgrid[CELL / 2 : SIDE : CELL, CELL / 2 : SIDE : CELL].reshape(2, cells)
    constants = {
        "mean": np.eye(3, dtype=np.float32)[:, :, None, None] * np.full((CELL, CELL), CELL**-2, np.float32),
        "flat": np.array([1, 3, cells]),
        "boxes": np.array([[x, y, [CELL] * cells, [CELL] * cells]], np.float32),
    }
    nodes = [
        helper.make_node("Conv", ["images", "mean"], ["colours"], name="average", strides=[CELL, CELL]),
        helper.make_node("Reshape", ["colours", "flat"], ["scores"]),
        helper.make_node("Concat", ["boxes", "scores"], ["output0"], axis=1),
    ]
    return save_model(path, nodes, {"images": [1, 3, SIDE, SIDE]}, {"output0": [1, 7, cells]}, constants, metadata)


def blunt(path):
    """Gives a model a first layer that passes the picture on beside a huge constant. A tolerance is a share of a
    layer's RMS, so an incremental run of it notices a change only when it refreshes."""
    model = onnx.load(path)
    graph = model.graph
    # A layer is held only if its pixels are read more than once, so the kernels are 3x3.
    centre = np.pad(np.ones((1, 1), np.float32), 1)
    constants = {
        "widen": np.eye(4, 3, dtype=np.float32)[:, :, None, None] * centre,
        "huge": np.array([0, 0, 0, 1000], np.float32),
        "narrow": np.eye(3, 4, dtype=np.float32)[:, :, None, None] * centre,
    }
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    graph.node.insert(0, helper.make_node("Conv", ["picture", "widen", "huge"], ["wide"], pads=[1] * 4))
    graph.node.insert(1, helper.make_node("Relu", ["wide"], ["held"]))
    graph.node.insert(2, helper.make_node("Conv", ["held", "narrow"], [graph.input[0].name], pads=[1] * 4))
    graph.input[0].name = "picture"
    onnx.save(model, path)
    return path


def slow_down(path):
    """Gives a model first layers that pass the picture on, and take some milliseconds."""
    model = onnx.load(path)
    graph, centre = model.graph, np.pad(np.ones((1, 1), np.float32), 2)
    sides = {"widen": (64, 3), "keep": (64, 64), "narrow": (3, 64)}
    names = ["picture", "wide", "kept", graph.input[0].name]
    for at, (name, shape) in enumerate(sides.items()):
        weights = np.eye(*shape, dtype=np.float32)[:, :, None, None] * centre
        graph.initializer.append(numpy_helper.from_array(weights, name))
        graph.node.insert(at, helper.make_node("Conv", [names[at], name], [names[at + 1]], pads=[2] * 4))
    graph.input[0].name = "picture"
    onnx.save(model, path)
    return path


def cell_box(cell):
    row, column = divmod(cell, SIDE // CELL)
    return [column * CELL, row * CELL, (column + 1) * CELL, (row + 1) * CELL]


def red_cell(cell):
    """A black BGR picture with one red cell."""
    picture = np.zeros((SIDE, SIDE, 3), np.uint8)
    x1, y1, x2, y2 = cell_box(cell)
    picture[y1:y2, x1:x2, 2] = 255
    return picture


def save_image(path, picture, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), picture, flags)[1].tobytes())
    return path


def gst_launch(description, path):
    command = ["gst-launch-1.0", "-q", *description.split(), "!", "filesink", f"location={path.name}"]
    subprocess.run(command, cwd=path.parent, check=True, timeout=60)
    return path


def save_video(path, cells):
    """Ten frames a second, each with that cell red."""
    np.stack([red_cell(cell) for cell in cells]).tofile(path.parent / "frames.bgr")
    read = f"filesrc location=frames.bgr ! rawvideoparse format=bgr width={SIDE} height={SIDE} framerate=10/1"
    return gst_launch(f"{read} ! videoconvert ! video/x-raw,format=I420 ! {ENCODERS[path.suffix]}", path)


def save_raw(path, pictures):
    """The source that gives exactly these BGR pictures, whose width must be a multiple of 4."""
    np.stack(pictures).tofile(path)
    height, width, _ = pictures[0].shape
    return f"gst:filesrc location={path} ! rawvideoparse format=bgr width={width} height={height}"


def read_video(path):
    capture = cv2.VideoCapture(str(path))
    frames = []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame)
    return frames


def lines(done, camera=None):
    records = [json.loads(line) for line in done.stdout.splitlines()]
    return [record for record in records if camera in (None, record["camera"])]


def boxes(records):
    return [[item["box"] for item in record["objects"]] for record in records]


def complaint(done):
    """The one line of standard error that is not the summary."""
    (line,) = done.stderr.split(" " * 20)[0].splitlines()
    assert line.startswith("abreast: ")
    return line


def summary(stderr, table=0):
    """The rows of one of the closing tables, by their first word."""
    return {words[0]: words[1:] for words in map(str.split, stderr.split("\n\n")[table].splitlines()) if words}
