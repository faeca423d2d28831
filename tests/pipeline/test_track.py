"""abreast run --track. The tracker's own scenes are in pipeline/test_tracker.c."""

import itertools

import numpy as np
import pytest

from cli import kit


def ids(records):
    return [[item["track"] for item in record["objects"]] for record in records]


def test_each_camera_has_its_own_tracks(abreast, detector, tmp_path):
    sources = [
        kit.save_raw(tmp_path / name, list(map(kit.red_cell, cells)))
        for name, cells in {"still": [5, 5, 5, 5], "jumping": [5, 5, 10, 5]}.items()
    ]
    done = abreast("run", detector, *sources, "--track")
    assert ids(kit.lines(done, 0)) == [[1], [1], [1], [1]]
    assert ids(kit.lines(done, 1)) == [[1], [1], [2], [1]]


def test_an_object_keeps_its_id_when_its_class_flips(abreast, case_files):
    done = abreast("run", case_files / "probe.onnx", case_files / "videos" / "class-flip.mp4", "--track")
    squares = [item for line in kit.lines(done) for item in line["objects"] if item["label"] in ("red", "green")]
    assert {item["label"] for item in squares} == {"red", "green"}
    assert {item["track"] for item in squares} == {1}


@pytest.mark.parametrize("level, last_id", [(50, 1), (10, 2)])
def test_a_score_under_conf_is_not_reported_but_keeps_its_track(abreast, detector, tmp_path, level, last_id):
    bright = kit.red_cell(5)
    source = kit.save_raw(tmp_path / "dip", [bright] * 2 + [np.minimum(bright, level)] * 40 + [bright])
    assert ids(kit.lines(abreast("run", detector, source, "--track", "--conf", 0.5))) == [
        [1],
        [1],
        *[[]] * 40,
        [last_id],
    ]


def test_so_does_a_score_under_a_config_files_threshold(abreast, detector, tmp_path):
    bright, config = kit.red_cell(5), tmp_path / "config.txt"
    config.write_text(
        f"[property]\nonnx-file={detector}\nnet-scale-factor={1 / 255}\nnum-detected-classes=80\ncluster-mode=2\n"
        "parse-bbox-func-name=NvDsInferParseYolo\n[class-attrs-all]\npre-cluster-threshold=0.5\n"
    )
    source = kit.save_raw(tmp_path / "dip", [bright] * 2 + [np.minimum(bright, 50)] * 40 + [bright])
    assert ids(kit.lines(abreast("run", "--config", config, source, "--track"))) == [[1], [1], *[[]] * 40, [1]]


def test_people_keep_their_ids_and_nothing_else_changes(abreast, data):
    arguments = "run", data / "models" / "yolo11n.onnx", data / "video" / "rig" / "0-campus.avi", "--frames", 24
    plain, tracked = ([line["objects"] for line in kit.lines(abreast(*arguments, *more))] for more in ([], ["--track"]))
    assert [[{k: v for k, v in item.items() if k != "track"} for item in frame] for frame in tracked] == plain
    assert all(len({item["track"] for item in frame}) == len(frame) for frame in tracked)

    people = [{item["track"]: item["box"] for item in frame if item["label"] == "person"} for frame in tracked]
    # The clip starts with three walkers. The middle one goes behind a sign, and comes out.
    left, middle, right = sorted(people[0], key=people[0].get)
    assert all({left, middle, right} <= frame.keys() for frame in people[:18] + people[22:])
    # Nobody walks 25 pixels across in a tenth of a second, so an id that did so has changed hands.
    for before, after in itertools.pairwise(people):
        for track in before.keys() & after.keys():
            assert abs(np.subtract(after[track], before[track])[::2].mean()) < 25
