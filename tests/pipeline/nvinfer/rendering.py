"""What nvinfer does with a picture, by its published arithmetic, in NumPy and ONNX Runtime."""

from dataclasses import dataclass

import cv2
import numpy as np
import onnx
import onnxruntime

from bench.tools.decoding import grid_cells
from bench.tools.onnx_builder import Builder

CLASS_DEFAULTS = {"pre-cluster-threshold": 0.2, "post-cluster-threshold": 0, "nms-iou-threshold": 0.3, "topk": None}


def save_config(path, groups):
    """`groups` maps each group's name to its keys."""
    if path.suffix == ".yml":
        lines = [f"{name}:\n" + "".join(f"  {k}: {v}\n" for k, v in keys.items()) for name, keys in groups.items()]
    else:
        lines = [f"[{name}]\n" + "".join(f"{k}={v}\n" for k, v in keys.items()) for name, keys in groups.items()]
    path.write_text("\n".join(lines))
    return path


def cut(picture, box=None):
    if box is None:
        return picture[: picture.shape[0] // 2 * 2, : picture.shape[1] // 2 * 2]
    x, y = ((int(side) + 1) // 2 * 2 for side in box[:2])
    return cut(picture[y : y + int(box[3] - box[1]), x : x + int(box[2] - box[0])])


@dataclass
class Prepared:
    tensor: np.ndarray
    offset: np.ndarray
    ratio: np.ndarray


def prepare(picture, keys, size):
    """`picture` is BGR, and already cut."""
    (h, w), (height, width) = picture.shape[:2], size
    dw, dh = width, height
    if keys.get("maintain-aspect-ratio"):
        dw, dh = (width, int(width * h / w)) if width * h / w <= height else (int(height * w / h), height)
    ox, oy = ((width - dw) // 2, (height - dh) // 2) if keys.get("symmetric-padding") else (0, 0)
    if keys.get("scaling-filter") == 1:
        scaled = cv2.resize(picture, (dw, dh), interpolation=cv2.INTER_LINEAR)
    else:
        scaled = picture[(2 * np.arange(dh) + 1) * h // (2 * dh)][:, (2 * np.arange(dw) + 1) * w // (2 * dw)]
    canvas = np.zeros((height, width, 3))
    canvas[oy : oy + dh, ox : ox + dw] = scaled if keys.get("model-color-format") == 1 else scaled[..., ::-1]
    mean = [float(part) for part in keys.get("offsets", "0;0;0").split(";")]
    tensor = keys.get("net-scale-factor", 1) * (canvas - mean)
    return Prepared(tensor.transpose(2, 0, 1)[None].astype(np.float32), np.array([ox, oy]), np.array([dw / w, dh / h]))


def infer(model, picture, keys):
    session = onnxruntime.InferenceSession(model)
    (images,) = session.get_inputs()
    prepared = prepare(picture, keys, images.shape[2:])
    return prepared, [output[0] for output in session.run(None, {images.name: prepared.tensor})]


def candidates(output, family, size):
    """Corners, scores and classes."""
    if family == "boxes":
        return output[:, :4], output[:, 4], output[:, 5].astype(int)
    rows = output.T if family == "v8" else output
    scores = rows[:, 4:] if family == "v8" else rows[:, 5:] * rows[:, 4:5]
    centres, sizes = rows[:, :2], rows[:, 2:4]
    if family == "x":
        cells = grid_cells(size)
        centres, sizes = (centres + cells[:, :2]) * cells[:, 2:], np.exp(sizes) * cells[:, 2:]
    return np.hstack([centres - sizes / 2, centres + sizes / 2]), scores.max(1), scores.argmax(1)


def iou(a, b):
    shared = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def cluster(boxes, scores, rule, mode):
    order = [i for i in np.argsort(-scores, kind="stable") if scores[i] >= rule["pre-cluster-threshold"]]
    if mode == 4:
        return order[: rule["topk"]]
    kept = []
    for i in order:
        if all(iou(boxes[i], boxes[k]) <= rule["nms-iou-threshold"] for k in kept):
            kept.append(i)
    return [i for i in kept if scores[i] > rule["post-cluster-threshold"]][: rule["topk"]]


def to_frame(box, prepared, rule, keys, frame):
    """None if it is discarded."""
    left, top = ((box[:2] - prepared.offset) / prepared.ratio).clip(0)
    w, h = (box[2:] - box[:2]) / prepared.ratio
    if not rule.get("detected-min-w", 0) <= w <= rule.get("detected-max-w", np.inf):
        return None
    if not rule.get("detected-min-h", 0) <= h <= rule.get("detected-max-h", np.inf):
        return None
    highest, lowest = rule.get("roi-top-offset", 0), frame.shape[0] - rule.get("roi-bottom-offset", 0)
    if keys.get("crop-objects-to-roi-boundary"):
        top = max(top, highest)
        box = [left, top, min(left + w, frame.shape[1]), min(top + h, lowest)]
        return box if box[2] > left and box[3] > top else None
    return [left, top, left + w, top + h] if highest <= top and top + h <= lowest + 1e-3 else None


def detect(model, family, frame, groups, parent=None):
    """Rows of class, score and corners."""
    keys = groups["property"]
    prepared, (output,) = infer(model, cut(frame, parent), keys)
    size = prepared.tensor.shape[2:]
    boxes, scores, classes = candidates(output, family, size)
    boxes = boxes.astype(float).clip(0, size[::-1] * 2)
    sized = (boxes[:, 2:] - boxes[:, :2] >= 1).all(1)
    unwanted = [int(part) for part in str(keys.get("filter-out-class-ids", "")).split(";") if part]
    rows = []
    for class_id in sorted(set(range(keys["num-detected-classes"])) - set(unwanted)):
        rule = CLASS_DEFAULTS | groups.get("class-attrs-all", {}) | groups.get(f"class-attrs-{class_id}", {})
        if "cluster-mode" not in keys:
            rule |= {"nms-iou-threshold": 0.5, "topk": 20}
        ours = sized & (classes == class_id)
        for i in cluster(boxes[ours], scores[ours], rule, keys.get("cluster-mode")):
            if box := to_frame(boxes[ours][i], prepared, rule, keys, frame):
                rows.append([class_id, scores[ours][i], *np.add(box, 0 if parent is None else [*parent[:2]] * 2)])
    return np.reshape(rows, (-1, 6))


def assert_same(objects, want):
    got = np.reshape([[item["class"], item["score"], *item["box"]] for item in objects], (-1, 6))
    assert got.shape == want.shape
    np.testing.assert_allclose(got[:, :2], want[:, :2], atol=1e-4)
    np.testing.assert_allclose(got[:, 2:], want[:, 2:], atol=0.03)


def as_deepstream_yolo(model, path):
    """Gives a YOLOv8 model the one output of DeepStream-Yolo's exports: corners, best score and class."""
    g = Builder()
    g.model.CopyFrom(onnx.load(model))
    g.graph = g.model.graph
    rows = g.node("Transpose", g.graph.output.pop().name, perm=[0, 2, 1])
    to_corners = np.array([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]], np.float32)
    boxes, scores = g.node("Slice", rows, [0], [4], [2]), g.node("Slice", rows, [4], [1000], [2])
    best = g.node("Cast", g.node("ArgMax", scores, axis=2), to=onnx.TensorProto.FLOAT)
    g.output(g.node("Concat", g.node("MatMul", boxes, to_corners), g.node("ReduceMax", scores, axes=[2]), best, axis=2))
    return g.save(path)
