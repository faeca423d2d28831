"""Prints a model's mAP50-95 under Abreast and under ONNX Runtime, by one scorer.

python -m tools.coco_map MODEL.onnx DATASET, where DATASET holds images/ and YOLO-format labels/.
"""

import argparse
import tempfile
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from tools.decoding import Objects, corners, overlaps
from tools.detectors import MODELS, ReferenceDetector, abreast_lines, abreast_on_folder, objects_of, read_picture
from tools.mosaics import JETSON
from tools.preparation import Array, Size

CONFIDENCE = 0.001
IOU_LEVELS = np.linspace(0.5, 0.95, 10)
RECALL_LEVELS = np.linspace(0, 1, 101)
# Pictures differ in size, so each mosaic is a source of its own, with its own threads and open files.
SOURCES_A_RUN = 32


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


def read_dataset(dataset: Path) -> tuple[dict[str, Array], dict[str, Objects]]:
    """The pictures and their true objects, by their files' stems."""
    pictures = {path.stem: read_picture(path) for path in sorted((dataset / "images").iterdir())}
    truth = {name: read_truth(dataset / "labels" / f"{name}.txt", p.shape[:2]) for name, p in pictures.items()}
    return pictures, truth


def compare(binary: Path, model: Path, layout: str, dataset: Path) -> tuple[float, float]:
    """Abreast's figure, then ONNX Runtime's."""
    pictures, truth = read_dataset(dataset)
    ours = abreast_on_folder(binary, model, dataset / "images", CONFIDENCE)
    detect = ReferenceDetector(model, layout)
    theirs = {name: detect(picture, CONFIDENCE) for name, picture in pictures.items()}
    return mean_average_precision(ours, truth), mean_average_precision(theirs, truth)


def compare_bayer(binary: Path, model: Path, dataset: Path, zoom: int) -> tuple[float, float]:
    """Abreast's figure on mosaics made from the pictures, then on the pictures themselves.

    The sensor has `zoom` sites along each side of a picture's pixel. At 1, two thirds of the picture is thrown away.
    """
    pictures, truth = read_dataset(dataset)
    found: dict[str, Objects] = {}
    for first in range(0, len(pictures), SOURCES_A_RUN):
        names = list(pictures)[first : first + SOURCES_A_RUN]
        with tempfile.TemporaryDirectory() as folder:
            seen = {n: cv2.resize(pictures[n], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC) for n in names}
            sources = [JETSON.source(Path(folder) / name, [JETSON.mosaic(seen[name])]) for name in names]
            lines = abreast_lines(binary, model, *sources, *JETSON.options(), "--conf", CONFIDENCE)
        for line in lines:
            objects = objects_of(line)
            found[names[line["camera"]]] = Objects(objects.boxes / zoom, objects.scores, objects.classes)
    plain = abreast_on_folder(binary, model, dataset / "images", CONFIDENCE)
    return mean_average_precision(found, truth), mean_average_precision(plain, truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--layout", help=f"for ONNX Runtime's side; known for {', '.join(MODELS)}")
    parser.add_argument("--abreast", type=Path, default=Path("build/abreast"), help="default: %(default)s")
    parser.add_argument(
        "--bayer", type=int, metavar="ZOOM", help="compare the pictures with mosaics ZOOM times as wide"
    )
    args = parser.parse_args()
    if args.bayer:
        mosaics, pictures = compare_bayer(args.abreast, args.model, args.dataset, args.bayer)
        print(f"{args.model.stem} mAP50-95: Bayer {mosaics:.4f}, RGB {pictures:.4f}")
        return
    layout = args.layout or MODELS.get(args.model.stem)
    if layout is None:
        parser.error(f"give --layout for {args.model.name}")
    ours, theirs = compare(args.abreast, args.model, layout, args.dataset)
    print(f"{args.model.stem} mAP50-95: Abreast {ours:.4f}, ONNX Runtime {theirs:.4f}")


if __name__ == "__main__":
    main()
