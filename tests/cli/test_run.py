"""What `abreast run` prints for good sources."""

import os
import shutil

import numpy as np
import pytest
from onnx import helper

from cli import kit


def test_each_frame_is_one_line_with_the_agreed_fields(abreast, detector, video):
    records = kit.lines(abreast("run", detector, video))
    assert [(r["camera"], r["frame"], r["pts_ns"], r["work"]) for r in records] == [
        (0, k, k * 100_000_000, 1) for k in range(12)
    ]
    for cell, record in enumerate(records):
        red = {"class": 0, "label": "red", "score": pytest.approx(1, abs=0.15), "box": kit.cell_box(cell)}
        assert record["objects"] == [red]
        assert "file" not in record
        latency = record["latency_ms"]
        stages = sum(latency[stage] for stage in ("queue", "pre", "infer", "post"))
        assert 0 < latency["total"] == pytest.approx(stages, abs=0.003)


def test_boxes_are_in_the_sources_pixels(abreast, detector, tmp_path):
    large = kit.save_image(tmp_path / "large.png", kit.red_cell(6).repeat(3, 0).repeat(3, 1))
    assert kit.boxes(kit.lines(abreast("run", detector, large))) == [[[3 * side for side in kit.cell_box(6)]]]


def test_a_faint_score_keeps_five_digits(abreast, detector, tmp_path):
    faint = kit.save_image(tmp_path / "faint.png", kit.red_cell(0) // 255)
    (record,) = kit.lines(abreast("run", detector, faint, "--conf", 0.001))
    assert record["objects"][0]["score"] == pytest.approx(1 / 255, rel=1e-5)


def test_sources_of_different_lengths_all_finish(abreast, detector, video, short_video, image):
    done = abreast("run", detector, video, short_video, image)
    assert kit.boxes(kit.lines(done, 1)) == [[kit.cell_box(cell)] for cell in (15, 14, 13)]
    assert [len(kit.lines(done, camera)) for camera in range(3)] == [12, 3, 1]


def test_the_summary_agrees_with_the_lines(abreast, detector, video, short_video):
    done = abreast("run", detector, video, short_video)
    for camera, source in enumerate([video, short_video]):
        totals = [record["latency_ms"]["total"] for record in kit.lines(done, camera)]
        frames, dropped, _fps, *spread, _queue, _pre, _infer, _post, name = kit.summary(done.stderr)[str(camera)]
        assert (int(frames), dropped, name) == (len(totals), "0", str(source))
        expected = np.quantile(totals, [0.5, 0.99, 1], method="inverted_cdf")
        np.testing.assert_allclose(list(map(float, spread)), expected, rtol=0.003, atol=0.007)
    assert "\r" not in done.stderr


def test_frames_limits_each_source(abreast, detector, video, short_video):
    done = abreast("run", detector, video, short_video, "gst:videotestsrc", "--frames", 5)
    assert [len(kit.lines(done, camera)) for camera in range(3)] == [5, 3, 5]


def test_a_folder_gives_its_images_in_order_and_nothing_else(abreast, detector, tmp_path):
    names = ["a.PNG", "b.jpg", "c.JPeG", "d.bmp", "e.tiff", "f.ppm"]
    for cell, name in reversed(list(enumerate(names))):
        kit.save_image(tmp_path / name, kit.red_cell(cell))
    (tmp_path / "notes.txt").write_text("no image")
    (tmp_path / "._a.png").write_text("no image")
    (tmp_path / "folder.png").mkdir()
    records = kit.lines(abreast("run", detector, tmp_path))
    assert [record["file"] for record in records] == [str(tmp_path / name) for name in names]
    assert kit.boxes(records) == [[kit.cell_box(cell)] for cell in range(6)]


def test_a_uri_and_a_pipeline_read_as_the_file_does(abreast, detector, video):
    done = abreast("run", detector, video, video.as_uri(), f"push{video.as_uri()}", f"gst:filesrc location={video}")
    assert [kit.boxes(kit.lines(done, camera)) for camera in range(4)] == [[[kit.cell_box(k)] for k in range(12)]] * 4


def test_sound_is_not_decoded(abreast, detector, tmp_path):
    both = kit.gst_launch(
        "audiotestsrc num-buffers=100 ! vorbisenc ! mux. videotestsrc num-buffers=5 ! vp8enc ! matroskamux name=mux",
        tmp_path / "both.mkv",
    )
    done = abreast("run", detector, f"gst:filesrc location={both}", env={"GST_DEBUG": "GST_ELEMENT_FACTORY:4"})
    assert len(kit.lines(done)) == len(kit.lines(abreast("run", detector, both))) == 5
    assert "vp8dec" in done.stderr
    assert "vorbisdec" not in done.stderr


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("stem", [b"a b 'c' \"d\" ! 100% #1 ?x=y rtsp:", "вход 入口".encode(), b"latin\xe9"])
def test_any_file_name_works(abreast, detector, short_video, image, tmp_path, stem, locale):
    folder = tmp_path / os.fsdecode(stem)
    folder.mkdir()
    model, clip, still = (shutil.copy(f, folder / (folder.name + f.suffix)) for f in (detector, short_video, image))
    done = abreast("run", model, clip, still, "--save", folder / "out", env={"LC_ALL": locale})
    assert len(kit.lines(done, 0)) == 3
    assert kit.lines(done, 1)[0]["file"] == os.fsencode(still).decode(errors="replace")
    assert (folder / "out" / "camera-0.mp4").stat().st_size > 0
    assert (folder / "out" / "camera-1" / still.name).stat().st_size > 0


def test_labels_come_from_a_file_or_else_are_class_numbers(abreast, image, tmp_path):
    nameless = kit.save_detector(tmp_path / "nameless.onnx")
    labels = tmp_path / "labels.txt"
    labels.write_text('rouge "écarlate" \\ %s\nvert\nbleu\n', encoding="utf-8")

    def label(*options):
        return kit.lines(abreast("run", nameless, image, "--layout", "yolov8", *options))[0]["objects"][0]["label"]

    assert label() == "0"
    assert label("--labels", labels) == 'rouge "écarlate" \\ %s'


@pytest.mark.parametrize("options, count", [([], 3), (["--conf", 0.6], 2), (["--max-objects", 1], 1)])
def test_options_thin_the_objects(abreast, detector, tmp_path, options, count):
    picture = kit.red_cell(0) // 2 + kit.red_cell(5) + kit.red_cell(10)
    (record,) = kit.lines(abreast("run", detector, kit.save_image(tmp_path / "three.png", picture), *options))
    assert len(record["objects"]) == count


def test_iou_decides_which_overlaps_survive(abreast, image, tmp_path):
    overlapping = np.array([[[0, 0, 30, 30, 0.9, 0], [0, 0, 30, 15, 0.8, 0]]], np.float32)
    nodes = [
        helper.make_node("ReduceMean", ["images"], ["mean"], keepdims=0),
        helper.make_node("Mul", ["mean", "zero"], ["nothing"]),
        helper.make_node("Add", ["nothing", "fixed"], ["y"]),
    ]
    constants = {"zero": np.zeros(1, np.float32), "fixed": overlapping}
    model = kit.save_model(tmp_path / "m.onnx", nodes, {"images": [1, 3, 64, 64]}, {"y": [1, 2, 6]}, constants)
    for iou, count in [(0.6, 2), (0.4, 1)]:
        (record,) = kit.lines(abreast("run", model, image, "--layout", "boxes-nms", "--iou", iou))
        assert len(record["objects"]) == count


def test_options_set_the_preparation_and_raw_puts_small_tensors_in_the_line(abreast, tmp_path):
    model = kit.save_identity(tmp_path / "m.onnx", [1, 3, 32, 32])
    wide = kit.save_image(tmp_path / "wide.png", np.full((16, 32, 3), [10, 20, 30], np.uint8))
    options = ["--fit", "top-left", "--channels", "bgr", "--mean", "1,2,-3", "--std", 2, "--pad", 50]
    (record,) = kit.lines(abreast("run", model, wide, "--layout", "raw", *options))
    (output,) = record["outputs"]
    assert (record["objects"], output["name"], output["type"], output["shape"]) == ([], "y", "float32", [1, 3, 32, 32])
    planes = np.reshape(output["data"], (3, 32, 32))
    assert planes[:, 0, 0] == pytest.approx([4.5, 9, 16.5])
    assert planes[:, 31, 0] == pytest.approx([24.5, 24, 26.5])


def test_raw_says_once_how_to_get_large_tensors(abreast, video, tmp_path):
    done = abreast("run", kit.save_identity(tmp_path / "m.onnx", [1, 3, 64, 64]), video, "--layout", "raw")
    assert "--outputs" in kit.complaint(done)
    assert kit.lines(done)[0]["outputs"] == [{"name": "y", "type": "float32", "shape": [1, 3, 64, 64]}]


def test_outputs_writes_every_frames_tensors_beside_its_objects(abreast, detector, short_video, tmp_path):
    records = kit.lines(abreast("run", detector, short_video, "--outputs", tmp_path / "out"))
    for frame, cell in enumerate([15, 14, 13]):
        path = tmp_path / "out" / "camera-0" / f"{frame:06}-output0.npy"
        assert records[frame]["outputs"][0]["file"] == str(path)
        assert np.load(path)[0, 4, cell] == pytest.approx(records[frame]["objects"][0]["score"], abs=1e-6)


def test_size_is_for_models_that_leave_it_open(abreast, detector, image, tmp_path):
    free = kit.save_identity(tmp_path / "free.onnx", [1, 3, "height", "width"])
    (record,) = kit.lines(abreast("run", free, image, "--layout", "raw", "--fit", "stretch", "--size", "32x96"))
    assert record["outputs"][0]["shape"] == [1, 3, 32, 96]
    assert "64x64" in kit.complaint(abreast("run", detector, image, "--size", 128, status=2))


def test_a_model_that_cannot_be_placed_says_which_option_to_give(abreast, image, tmp_path):
    model = kit.save_identity(tmp_path / "m.onnx", [1, 3, 32, 32])
    assert "--layout" in kit.complaint(abreast("run", model, image, status=1))
