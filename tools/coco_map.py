"""Prints a model's mAP50-95 under Abreast and under ONNX Runtime, by one scorer.

python -m tools.coco_map MODEL.onnx DATASET, where DATASET holds images/ and YOLO-format labels/.
"""

import argparse
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tools.decoding import Objects, corners, overlaps
from tools.detectors import MODELS, ReferenceDetector, abreast_on_folder, read_picture
from tools.preparation import Array, Size

CONFIDENCE = 0.001
IOU_LEVELS = np.linspace(0.5, 0.95, 10)
RECALL_LEVELS = np.linspace(0, 1, 101)


def read_truth(labels: Path, size: Size) -> Objects:
    """A picture with no objects may have no file."""
    rows = np.array(labels.read_text().split() if labels.exists() else [], float).reshape(-1, 5)
    return Objects(corners(rows[:, 1:]) * (size[::-1] * 2), np.ones(len(rows)), rows[:, 0].astype(int))


def hits(found: Objects, truth: Objects) -> Array:
    """Whether each object is right at each IoU level. A true box goes to the best-scored object that claims it."""
    right = np.zeros((len(found.scores), len(IOU_LEVELS)), bool)
    if len(truth.scores) == 0:
        return right
    ious = overlaps(found.boxes, truth.boxes) * (found.classes[:, None] == truth.classes)
    free = np.ones((len(IOU_LEVELS), len(truth.scores)), bool)
    for index in np.argsort(-found.scores, kind="stable"):
        open_ious = ious[index] * free
        right[index] = open_ious.max(1) >= IOU_LEVELS
        free[right[index], open_ious.argmax(1)[right[index]]] = False
    return right


def average_precision(right: Array, true_count: int) -> float:
    """COCO's measure: the mean, over 101 levels of recall, of the best precision at that recall or beyond."""
    correct = np.cumsum(right)
    precision = np.append(correct / np.arange(1, len(right) + 1), 0)
    best_from = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best_from[np.searchsorted(correct / true_count, RECALL_LEVELS)].mean())


def mean_average_precision(found: Mapping[str, Objects], truth: Mapping[str, Objects]) -> float:
    """The mean over the IoU levels and over the classes that occur in `truth`."""
    order = np.argsort(-np.concatenate([found[name].scores for name in truth]), kind="stable")
    right = np.concatenate([hits(found[name], truth[name]) for name in truth])[order]
    classes = np.concatenate([found[name].classes for name in truth])[order]
    counts = zip(*np.unique(np.concatenate([t.classes for t in truth.values()]), return_counts=True), strict=True)
    return float(np.mean([average_precision(level, count) for c, count in counts for level in right[classes == c].T]))


def compare(binary: Path, model: Path, layout: str, dataset: Path) -> tuple[float, float]:
    """Abreast's figure, then ONNX Runtime's."""
    ours = abreast_on_folder(binary, model, dataset / "images", CONFIDENCE)
    detect = ReferenceDetector(model, layout)
    theirs, truth = {}, {}
    for path in sorted((dataset / "images").iterdir()):
        picture = read_picture(path)
        theirs[path.stem] = detect(picture, CONFIDENCE)
        truth[path.stem] = read_truth(dataset / "labels" / f"{path.stem}.txt", picture.shape[:2])
    return mean_average_precision(ours, truth), mean_average_precision(theirs, truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--layout", help=f"for ONNX Runtime's side; known for {', '.join(MODELS)}")
    parser.add_argument("--abreast", type=Path, default=Path("build/abreast"), help="default: %(default)s")
    args = parser.parse_args()
    layout = args.layout or MODELS.get(args.model.stem)
    if layout is None:
        parser.error(f"give --layout for {args.model.name}")
    ours, theirs = compare(args.abreast, args.model, layout, args.dataset)
    print(f"{args.model.stem} mAP50-95: Abreast {ours:.4f}, ONNX Runtime {theirs:.4f}")


if __name__ == "__main__":
    main()
