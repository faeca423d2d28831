"""--verify, against what two plain runs give."""

import math

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from cli import kit

BLUNTLY = ("--incremental", "--lifetime", 16)


def iou(a, b):
    def area(x1, y1, x2, y2):
        return max(x2 - x1, 0) * max(y2 - y1, 0)

    both = area(*np.maximum(a, b)[:2], *np.minimum(a, b)[2:])
    return both / (area(*a) + area(*b) - both)


def matches(side, other, frames, sure):
    return [
        any(o["class"] == item["class"] and iou(o["box"], item["box"]) >= 0.5 for o in other[k]["objects"])
        for k in frames
        for item in side[k]["objects"]
        if item["score"] >= sure
    ]


def picked(count, interval):
    golden = (math.sqrt(5) - 1) / 2
    frames = [(k + 1) * interval - int(interval * (k * golden % 1)) for k in range(count)]
    return [frame for frame in frames if frame < count]


def assert_row(row, dense, incremental, interval, sure):
    frames = picked(len(dense), interval)
    recalled, confirmed = matches(dense, incremental, frames, sure), matches(incremental, dense, frames, sure)
    shares = [1000 * sum(hits) // len(hits) / 1000 for hits in (recalled, confirmed)]
    assert list(map(float, row[3:])) == [len(frames), len(recalled), *shares, min(shares)]
    assert 0 < min(shares) < 1


def results(records):
    return [(record["frame"], record["work"], record["objects"]) for record in records]


@pytest.fixture(scope="module")
def flicker(tmp_path_factory):
    """Forty frames, in each of which two cells take a random colour."""
    random = np.random.default_rng(0)
    cells, pictures = random.integers(256, size=(4, 4, 3), dtype=np.uint8), []
    for _ in range(40):
        cells[random.integers(4, size=2), random.integers(4, size=2)] = random.integers(256, size=(2, 3))
        pictures.append(cells.repeat(kit.CELL, 0).repeat(kit.CELL, 1))
    return kit.save_raw(tmp_path_factory.mktemp("footage") / "flicker.bgr", pictures)


@pytest.mark.parametrize(
    "options, interval, conf, sure",
    [
        (["--verify=1"], 1, 0.25, 0.4),
        (["--verify"], 10, 0.25, 0.4),
        (["--verify=4", "--trigger", 1000], 4, 0.5, 0.65),
        (["--verify=2", "--preload"], 2, 0.9, 0.95),
    ],
)
def test_agreement_is_that_of_two_plain_runs(abreast, blunt_detector, flicker, options, interval, conf, sure):
    command = ["run", blunt_detector, flicker, "--conf", conf]
    dense, incremental = (kit.lines(abreast(*command, *more)) for more in ((), BLUNTLY))
    done = abreast(*command, flicker, *BLUNTLY, *options)
    for camera in (0, 1):
        assert_row(kit.summary(done.stderr, 1)[str(camera)], dense, incremental, interval, sure)
        assert results(kit.lines(done, camera)) == results(incremental)
        assert kit.summary(done.stderr)[str(camera)][0] == "40"


@pytest.mark.slow
def test_a_real_detector_disagrees_at_a_huge_tolerance(abreast, data):
    command = ["run", data / "models/yolo11n_dynamic.onnx", data / "video/rig/0-campus.avi", "--size", 320]
    dense, done = (abreast(*command, "--frames", 16, *more) for more in ([], ["--incremental=0.7", "--verify=2"]))
    assert_row(kit.summary(done.stderr, 1)["0"], kit.lines(dense), kit.lines(done), 2, 0.4)


def test_tolerance_0_agrees_in_everything(abreast, blunt_detector, flicker, tmp_path):
    done = abreast("run", blunt_detector, flicker, "--incremental=0", "--verify", "--outputs", tmp_path)
    assert kit.summary(done.stderr, 1)["0"][-3:] == ["1.000"] * 3
    assert kit.summary(done.stderr, 2)["0"] == ["0", "-", "0", "output0"]


def test_what_was_not_compared_gets_no_figure(abreast, blunt_detector, image, tmp_path):
    black = np.zeros_like(kit.red_cell(0))
    empty = kit.save_raw(tmp_path / "empty.bgr", [black, black])
    missed = kit.save_raw(tmp_path / "missed.bgr", [black, kit.red_cell(9)])
    done = abreast("run", blunt_detector, image, empty, missed, "--incremental", "--lifetime", 100000, "--verify=1")
    rows = kit.summary(done.stderr, 1)
    assert [" ".join(rows[camera][3:]) for camera in "012"] == [
        "0 too few frames for --verify=1",
        "1 no objects to compare: none scored 0.4 or more",
        "1 1 0.000 - 0.000",
    ]


def save_outputs(path, nodes, types):
    """A blunt model with an output of each type, which `nodes` make from "x" and "scale"."""
    shape = [1, 3, kit.SIDE, kit.SIDE]
    model = onnx.load(kit.save_model(path, nodes, {"x": shape}, {}, {"scale": np.array(100, np.float32)}))
    model.graph.output.extend(helper.make_tensor_value_info(name, kind, shape) for name, kind in types.items())
    onnx.save(model, path)
    return kit.blunt(path)


def error_rows(done):
    """By the output's name."""
    return {row[-1]: row[1:-1] for row in map(str.split, done.stderr.split("\n\n")[2].splitlines()[1:])}


def test_a_tensors_error_is_that_of_two_plain_runs(abreast, flicker, tmp_path):
    names = ["FLOAT", "FLOAT16", "DOUBLE", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64"]
    types = {name: getattr(TensorProto, name) for name in names}
    nodes = [helper.make_node("Mul", ["x", "scale"], ["scaled"])]
    nodes += [helper.make_node("Cast", ["scaled"], [name], to=kind) for name, kind in types.items()]
    nodes += [helper.make_node("Greater", ["scaled", "x"], ["BOOL"])]
    model = save_outputs(tmp_path / "types.onnx", nodes, types | {"BOOL": TensorProto.BOOL})
    command = ["run", model, flicker, "--layout", "raw", "--frames", 12]
    dense = kit.lines(abreast(*command, "--outputs", tmp_path / "dense"))
    done = abreast(*command, "--outputs", tmp_path / "incremental", *BLUNTLY, "--verify=3")
    frames, rows = picked(12, 3), error_rows(done)
    assert list(rows) == [*names, "BOOL"]
    for index, (largest, frame, rms) in enumerate(rows.values()):
        want, got = (
            np.array([np.load(run[k]["outputs"][index]["file"]).ravel() for k in frames], float)
            for run in (dense, kit.lines(done))
        )
        errors = abs(got - want).max(1) / abs(want).max(1)
        assert float(largest) == pytest.approx(errors.max(), rel=0.006) and errors.max() > 0
        assert int(frame) == frames[errors.argmax()]
        rms_errors = np.linalg.norm(got - want, axis=1) / np.linalg.norm(want, axis=1)
        assert float(rms) == pytest.approx(rms_errors.max(), rel=0.006)


@pytest.mark.parametrize("second, error", [(5, "0"), (9, "inf")])
def test_a_value_that_is_not_finite_counts_only_if_the_runs_differ_in_it(abreast, tmp_path, second, error):
    nodes = [helper.make_node("Div", ["x", "x"], ["nan"]), helper.make_node("Div", ["scale", "x"], ["inf"])]
    model = save_outputs(tmp_path / "poles.onnx", nodes, dict.fromkeys(["nan", "inf"], TensorProto.FLOAT))
    source = kit.save_raw(tmp_path / "frames.bgr", [kit.red_cell(5), kit.red_cell(second), kit.red_cell(5)])
    done = abreast("run", model, source, "--layout", "raw", "--incremental", "--lifetime", 100000, "--verify=1")
    assert [[largest, rms] for largest, _, rms in error_rows(done).values()] == [[error, error]] * 2


def test_a_live_camera_is_verified_beside_a_file(abreast, detector, video):
    live = kit.LIVE.replace("framerate=100/1", "framerate=10/1")
    done = abreast("run", detector, live, video, "--incremental", "--verify=1", "--frames", 12)
    rows = kit.summary(done.stderr, 1)
    assert 0 < int(rows["0"][3]) <= 11
    assert rows["0"][-1] == "1.000"
    assert int(rows["1"][3]) == len(picked(12, 1))
