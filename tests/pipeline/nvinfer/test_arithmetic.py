"""`run --config` against a rendering of nvinfer's arithmetic."""

import numpy as np
import pytest
from pipeline.nvinfer import rendering
from reference.devices import DEVICES

from cli import kit

FITS = {
    "stretch": {},
    "top-left": {"maintain-aspect-ratio": 1},
    "centred": {"maintain-aspect-ratio": 1, "symmetric-padding": 1},
}
SIZE = (48, 80)


@pytest.fixture
def shown(configured, tmp_path):
    """The input tensors that a source becomes."""

    def run(keys, source, *options, dims=(1, 3, *SIZE), env=None):
        model = kit.save_identity(tmp_path / "identity.onnx", dims)
        groups = {"property": {"onnx-file": model, "network-type": 100} | keys}
        done = configured([groups], source, "--outputs", tmp_path / "outputs", *options, env=env)
        return [np.load(line["outputs"][0]["file"]) for line in kit.lines(done)]

    return run


@pytest.mark.parametrize("source", [(96, 160), (151, 243), (333, 77), (22, 50)], ids=str)
@pytest.mark.parametrize("fit", FITS)
def test_the_input_is_nvinfers(shown, photo, fit, source):
    picture, path = photo(*source)
    for keys, levels in [
        ({"offsets": "10;20;30", "net-scale-factor": 0.5, "model-color-format": 1}, 0),
        ({"scaling-filter": 1}, 1),
    ]:
        (tensor,) = shown(FITS[fit] | keys, path)
        want = rendering.prepare(rendering.cut(picture), FITS[fit] | keys, SIZE).tensor
        assert np.abs(tensor - want).max() <= levels


@pytest.mark.parametrize("source", [(96, 160), (160, 100), (22, 50)], ids=str)
def test_a_gpu_takes_the_same_nearest_pixels(shown, photo, cuda, source):
    picture, path = photo(*source)
    options, settings = DEVICES["cuda"]
    (tensor,) = shown(FITS["centred"], path, *options, env=cuda | settings)
    np.testing.assert_array_equal(tensor, rendering.prepare(picture, FITS["centred"], SIZE).tensor)


def test_infer_dims_is_the_whole_size_of_a_free_input(shown, photo):
    picture, path = photo(40, 200)
    (tensor,) = shown(FITS["centred"] | {"infer-dims": "3;100;90"}, path, dims=(1, 3, "h", "w"))
    np.testing.assert_array_equal(tensor, rendering.prepare(picture, FITS["centred"], (100, 90)).tensor)


@pytest.mark.parametrize("form", ["BGR", "NV12"])
@pytest.mark.parametrize("size", [(20, 36), (132, 204)], ids=str)
def test_an_exact_incremental_run_misses_no_nearest_pixel(shown, tmp_path, form, size):
    rng = np.random.default_rng(3)
    frames = [rng.integers(0, 256, (*size, 3), np.uint8)]
    for _ in range(15):
        frames.append(frames[-1].copy())
        y, x = rng.integers(size[0] // 4) * 4, rng.integers(size[1] // 4) * 4
        frames[-1][y : y + 4, x : x + 4] = rng.integers(0, 256, 3)
    source = kit.save_raw(tmp_path / "frames.bgr", frames) + f" ! videoconvert ! video/x-raw,format={form}"
    np.testing.assert_array_equal(shown(FITS["centred"], source, "--incremental=0"), shown(FITS["centred"], source))


RULES = {
    "defaults": ({}, {}),
    "no clustering": ({"cluster-mode": 4}, {"class-attrs-all": {"topk": 7}}),
    "no mode": ({"cluster-mode": None}, {"class-attrs-all": {"nms-iou-threshold": 0.1, "topk": 1}}),
    "each class": (
        {},
        {
            "class-attrs-2": {"nms-iou-threshold": 0.02, "post-cluster-threshold": 0.6},
            "class-attrs-all": {"nms-iou-threshold": 0.2, "pre-cluster-threshold": 0.7},
            "class-attrs-1": {"pre-cluster-threshold": 0.1, "topk": 9},
        },
    ),
    "a class off": ({}, {"class-attrs-0": {"pre-cluster-threshold": 1.1}, "class-attrs-1": {"topk": 0}}),
    "fewer classes": ({"num-detected-classes": 2, "filter-out-class-ids": "0;5"}, {}),
    "sizes": (
        {},
        {
            "class-attrs-0": {"detected-min-w": 40, "detected-max-h": 50},
            "class-attrs-1": {"detected-max-w": 60, "detected-min-h": 30},
        },
    ),
    "region": ({}, {"class-attrs-all": {"roi-top-offset": 20, "roi-bottom-offset": 30}}),
    "cropped to region": (
        {"crop-objects-to-roi-boundary": 1},
        {"class-attrs-all": {"roi-top-offset": 20, "roi-bottom-offset": 30}},
    ),
}


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("fit, source", [("stretch", (150, 243)), ("top-left", (243, 151)), ("centred", (151, 243))])
def test_boxes_are_nvinfers(configured, crowd, detector_keys, photo, fit, source, rules):
    picture, path = photo(*source)
    keys = {key: value for key, value in (detector_keys | FITS[fit] | RULES[rules][0]).items() if value is not None}
    groups = {"property": keys} | RULES[rules][1]
    want = rendering.detect(crowd, "v8", picture, groups)
    assert len(want) >= 3
    (line,) = kit.lines(configured([groups], path))
    rendering.assert_same(line["objects"], want)


@pytest.mark.parametrize("mode", [2, 4])
def test_a_deepstream_yolo_export_is_clustered_as_the_file_says(
    configured, crowd, detector_keys, photo, tmp_path, mode
):
    picture, path = photo()
    model = rendering.as_deepstream_yolo(crowd, tmp_path / "six.onnx")
    groups = {"property": detector_keys | {"onnx-file": model, "cluster-mode": mode}}
    (line,) = kit.lines(configured([groups], path))
    rendering.assert_same(line["objects"], rendering.detect(model, "boxes", picture, groups))


def classes_of(sorter, picture, keys):
    outputs = rendering.infer(sorter, picture, keys)[1]
    return [
        {"class": out.argmax(), "label": names[out.argmax()], "score": pytest.approx(out.max(), abs=1e-4), "model": 7}
        for out, names in zip(outputs, ["abcd", "xyz"], strict=True)
        if out.max() > keys["classifier-threshold"]
    ]


@pytest.fixture
def classifier_keys(sorter, tmp_path):
    (tmp_path / "sorts.txt").write_text("a;b;c;d\nx;y;z;\n")
    return {
        "onnx-file": sorter,
        "labelfile-path": "sorts.txt",
        "net-scale-factor": 1 / 128,
        "offsets": "128;128;128",
        "network-type": 1,
        "gie-unique-id": 7,
        "classifier-threshold": 0.6,
    }


def test_a_secondary_classifier_describes_what_passes_its_gates(
    configured, crowd, sorter, detector_keys, classifier_keys, photo
):
    picture, path = photo()
    gates = {"operate-on-class-ids": "0;2", "input-object-min-width": 30, "input-object-max-height": 55}
    keys = classifier_keys | gates | {"process-mode": 2, "operate-on-gie-id": 1}
    for_another = classifier_keys | {"process-mode": 2, "operate-on-gie-id": 4}
    (line,) = kit.lines(configured([{"property": k} for k in (keys, detector_keys, for_another)], path))
    found = rendering.detect(crowd, "v8", picture, {"property": detector_keys})
    for item, box in zip(line["objects"], found[:, 2:], strict=True):
        left, top, right, bottom = box
        passes = item["class"] != 1 and right - left >= 30 and 16 <= bottom - top <= 55
        want = classes_of(sorter, rendering.cut(picture, box), keys) if passes else []
        assert item.get("attributes", []) == want, box
    assert {len(item.get("attributes", [])) for item in line["objects"]} == {0, 1, 2}


def test_a_primary_classifier_describes_the_frame(configured, sorter, classifier_keys, photo):
    picture, path = photo()
    keys = classifier_keys | {"classifier-threshold": 0}
    (line,) = kit.lines(configured([{"property": keys}], path))
    (item,) = line["objects"]
    assert (item["class"], item["box"]) == (-1, [0, 0, 243, 151]) and "outputs" not in line
    assert item["attributes"] == classes_of(sorter, rendering.cut(picture), keys)


def test_a_secondary_detector_finds_children(configured, crowd, detector_keys, photo):
    picture, path = photo()
    first = {"property": detector_keys, "class-attrs-all": {"topk": 2, "detected-min-w": 16, "detected-min-h": 16}}
    second = {"property": detector_keys | FITS["centred"] | {"process-mode": 2, "gie-unique-id": 2}}
    (line,) = kit.lines(configured([first, second], path))
    parents = rendering.detect(crowd, "v8", picture, first)
    assert len(parents) > 1
    rendering.assert_same([item for item in line["objects"] if item["model"] == 1], parents)
    for place, parent in enumerate(parents):
        children = [item for item in line["objects"] if item.get("parent") == place]
        rendering.assert_same(children, rendering.detect(crowd, "v8", picture, second, parent[2:]))


def test_a_secondary_may_follow_a_model_without_a_file(configured, crowd, classifier_keys, photo):
    keys = classifier_keys | {"process-mode": 2, "operate-on-gie-id": 1}
    (line,) = kit.lines(configured([{"property": keys}], crowd, photo()[1]))
    assert any("attributes" in item for item in line["objects"])


@pytest.mark.parametrize("options", [[], ["--trigger", 1000], ["--threads", 8]], ids=str)
def test_interval_counts_each_cameras_frames(configured, detector_keys, photo, tmp_path, options):
    source = kit.save_raw(tmp_path / "frames.bgr", [photo(64, 64)[0]] * 11)
    done = configured([{"property": detector_keys | {"interval": 2}}], source, source, *options)
    for camera in range(2):
        ran = [(line["frame"], bool(line["objects"]), "latency_ms" in line) for line in kit.lines(done, camera)]
        assert ran == [(frame, frame % 3 == 0, frame % 3 == 0) for frame in range(11)]


def test_skipped_frames_are_saved(configured, detector_keys, photo, tmp_path):
    source = kit.save_raw(tmp_path / "frames.bgr", [photo(64, 64)[0]] * 5)
    configured([{"property": detector_keys | {"interval": 1}}], source, "--save", tmp_path / "saved.avi", "--track")
    assert len(kit.read_video(tmp_path / "saved.avi")) == 5


def test_a_live_cameras_lines_stay_in_order(configured, detector_keys, classifier_keys):
    configs = [{"property": detector_keys | {"interval": 1}}, {"property": classifier_keys | {"process-mode": 2}}]
    lines = kit.lines(configured(configs, kit.LIVE, "--frames", 20))
    frames = [line["frame"] for line in lines]
    assert frames == sorted(set(frames)) and {"latency_ms" in line for line in lines} == {True, False}
    assert any("attributes" in item for line in lines for item in line["objects"])
