"""Detector, on pictures and on sources."""

import contextlib
import logging
import os
import shutil
import time
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from server.serving import until

from bench.tools.detectors import ReferenceDetector
from cli import kit

BGR = kit.red_cell(6)
FORMS = {
    "bgr": (BGR, "bgr"),
    "rgb view": (BGR[..., ::-1], "rgb"),
    "bgra": (cv2.cvtColor(BGR, cv2.COLOR_BGR2BGRA), "bgr"),
    "bottom up": (BGR[::-1].copy()[::-1], "bgr"),
    "crop": (np.pad(BGR, [(3, 3), (5, 5), (0, 0)], constant_values=255)[3:-3, 5:-5], "bgr"),
    "grey": (BGR[..., 2], "bgr"),
    "PIL": (PIL.Image.fromarray(BGR[..., ::-1]).convert("P"), "bgr"),
    "bytes": (cv2.imencode(".png", BGR)[1].tobytes(), "bgr"),
    "PGM of 16 bits": (cv2.imencode(".pgm", BGR[..., 2].astype("u2") * 254 + 400)[1].tobytes(), "bgr"),
    "PIL of 16 bits": (PIL.Image.fromarray(BGR[..., 2].astype("u2") * 254 + 400), "bgr"),
}


def children():
    return [it for path in Path("/proc/self/task").glob("*/children") for it in path.read_text().split()]


@pytest.mark.parametrize("form", FORMS)
def test_a_picture_in_any_form_has_its_object(abr, colours, form):
    found = abr.Detector(colours)(*FORMS[form])
    assert (found.boxes.tolist(), found.classes.tolist(), found.labels) == ([kit.cell_box(6)], [0], ["red"])
    assert found.scores == pytest.approx([1], abs=0.01) and found.latency_ms["total"] > 0


def test_a_file_is_turned_upright(abr, colours, tmp_path):
    exif = PIL.Image.Exif()
    exif[PIL.Image.ExifTags.Base.Orientation] = 6
    PIL.Image.fromarray(np.rot90(BGR[..., ::-1])).save(tmp_path / "turned.jpg", exif=exif, quality=95)
    assert abr.Detector(colours)(tmp_path / "turned.jpg").boxes.tolist() == [kit.cell_box(6)]


def test_settings_and_labels(abr, colours, tmp_path):
    blue = np.full((64, 64, 3), (100, 0, 0), "u1")
    assert abr.Detector(colours, max_objects=3)(blue).labels == ["blue"] * 3
    assert abr.Detector(kit.save_detector(tmp_path / "nameless.onnx"), layout="yolov8")(blue).labels[0] == "2"
    assert abr.Detector(colours, conf=0.5)(blue).boxes.shape == (0, 4)
    (tmp_path / "names").write_text("a\nb\nc\n")
    assert set(abr.Detector(colours, labels=tmp_path / "names")(blue).labels) == {"c"}


def test_a_real_detector_has_the_boxes_of_onnx_runtime(abr, data):
    model, photo = data / "models" / "yolo11n.onnx", sorted((data / "coco128-val" / "images").iterdir())[0]
    ours, theirs = abr.Detector(model, conf=0.5)(photo), ReferenceDetector(model, "yolov8")(cv2.imread(str(photo)), 0.5)
    assert len(ours) and ours.classes.tolist() == theirs.classes.tolist()
    np.testing.assert_allclose(ours.boxes, theirs.boxes, atol=2)


@pytest.mark.parametrize(
    "image",
    [BGR.astype("f"), BGR[..., :2], BGR[0, 0], BGR[None], BGR[:0], BGR[:, :0], None, PIL.Image.new("F", (4, 4))],
)
def test_a_bad_picture_is_an_invalid_argument(abr, colours, image):
    detector = abr.Detector(colours)
    for call in (detector, detector.camera()):
        with pytest.raises(abr.InvalidArgument):
            call(image)
        assert len(call(BGR)) == 1


def test_other_errors_name_their_cause(abr, colours, tmp_path):
    with pytest.raises(abr.FileError, match="colours.onnx"):
        abr.Detector(colours)(colours)
    with pytest.raises(abr.InvalidArgument, match="'yolo9' is not a layout"):
        abr.Detector(colours, layout="yolo9")
    with pytest.raises(abr.InvalidArgument, match="confidence"):
        abr.Detector(colours, conf=2)(BGR)
    with pytest.raises(abr.Unsupported, match="no objects"):
        abr.Detector(kit.save_identity(tmp_path / "m.onnx", [2]))


def test_a_camera_computes_only_what_has_changed(abr, colours):
    camera = abr.Detector(colours).camera()
    found = [camera(kit.red_cell(cell)) for cell in (1, 1, 2)]
    assert [it.boxes.tolist() for it in found] == [[kit.cell_box(cell)] for cell in (1, 1, 2)]
    assert found[1].work < 0.5 < found[0].work
    camera.reset()
    assert camera(kit.red_cell(2)).work > 0.5


def test_a_forked_child_has_a_working_camera(script, colours):
    program = """
import os, sys, numpy, abreast
camera, white = abreast.Detector(sys.argv[1]).camera(), numpy.full((64, 64, 3), 255, "u1")
camera(white)
if os.fork():
    print(os.wait()[1])
else:
    print(len(camera(white)))"""
    assert script(program, colours) == "16\n0\n"


def test_many_sources_give_their_frames_and_a_bad_one_raises_last(abr, colours, tmp_path, caplog):
    cells = [[1, 2, 3], [9, 9]]
    videos = [kit.save_video(tmp_path / f"{k}.avi", it) for k, it in enumerate(cells)]
    found = []
    with caplog.at_level(logging.WARNING), pytest.raises(abr.Error, match="camera 2, #absent|camera 2, ./#absent"):
        found.extend(abr.Detector(colours.read_bytes()).watch([*videos, "#absent"], incremental=True, track=True))
    assert {(it.camera, it.frame): it.boxes.tolist() for it in found} == {
        (camera, frame): [kit.cell_box(cell)] for camera, it in enumerate(cells) for frame, cell in enumerate(it)
    }
    assert [it.tracks for it in found if it.camera == 1] == [[1], [1]] and "absent" in caplog.text


def test_leaving_the_loop_ends_the_watch_and_no_source_is_on_a_command_line(abr, colours):
    before, descriptors = set(children()), len(os.listdir("/proc/self/fd"))
    for found in abr.Detector(colours, max_objects=2).watch(kit.LIVE):
        (child,) = set(children()) - before
        assert len(found) == 2 and "videotestsrc" not in Path(f"/proc/{child}/cmdline").read_text()
        break
    assert set(children()) <= before and len(os.listdir("/proc/self/fd")) <= descriptors


@pytest.mark.parametrize("sources, options", [([], {}), (["a\nb"], {}), (0, {}), (["a"], {"frames": -1})])
def test_a_bad_watch_is_an_invalid_argument(abr, colours, sources, options):
    with pytest.raises(abr.InvalidArgument):
        list(abr.Detector(colours).watch(sources, **options))


def test_a_slow_loop_gets_a_live_cameras_newest_frame_and_all_of_a_files(abr, colours):
    live, file = (abr.Detector(colours).watch(it) for it in (kit.LIVE, "gst:videotestsrc num-buffers=400"))
    first, _ = next(live), next(file)
    time.sleep(1)
    assert next(live).frame > first.frame + 5
    assert [it.frame for it in file] == list(range(1, 400))
    live.close()


WATCHING = """
import os, signal, sys, time, abreast
results = abreast.Detector(sys.argv[1]).watch(sys.argv[2:])
next(results)
"""


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_a_watch_ends_with_python_even_if_it_has_nothing_to_write(script, colours, ending):
    silent = kit.LIVE.replace("100/1", "1/1000")
    program = 'print(open(f"/proc/self/task/{os.getpid()}/children").read(), flush=True)\n'
    (child,) = script(WATCHING + program + ending, colours, silent, "gst:videotestsrc num-buffers=1").split()

    def gone():
        with contextlib.suppress(OSError):
            return not Path(f"/proc/{child}/cmdline").read_text()
        return True

    until(gone)


def test_a_watch_stays_with_the_parent_of_a_fork_and_outlasts_a_handled_ctrl_c(script, colours):
    program = """
if not os.fork():
    try:
        next(results)
    except abreast.Error as error:
        print("fork" in str(error))
    sys.exit()
os.wait()
signal.signal(signal.SIGINT, lambda *_: None)
os.killpg(0, signal.SIGINT)
print(len(list(results)))"""
    own_group = "import os; os.setsid()"
    assert script(own_group + WATCHING + program, colours, "gst:videotestsrc num-buffers=300") == "True\n299\n"


def test_a_file_that_has_changed_is_not_run_in_the_models_place(abr, colours, tmp_path):
    (tmp_path / "m.onnx").write_bytes(colours.read_bytes())
    detector = abr.Detector(tmp_path / "m.onnx")
    kit.save_detector(tmp_path / "new.onnx").rename(tmp_path / "m.onnx")
    assert len(detector(BGR)) == 1
    with pytest.raises(abr.FileError, match="has changed"):
        next(detector.watch(kit.LIVE))


@pytest.mark.parametrize("name", ["split.onnx", "split.onnx_data", "labels.txt"])
def test_no_change_to_a_file_gives_another_answer(abr, case_files, tmp_path, name):
    shutil.copytree(case_files / "files", tmp_path, dirs_exist_ok=True)
    (tmp_path / "labels.txt").write_text("thing")
    detector = abr.Detector(tmp_path / "split.onnx", labels=tmp_path / "labels.txt")
    (tmp_path / name).write_bytes(b"")
    assert detector(BGR).scores == pytest.approx([0.9])
    with pytest.raises(abr.FileError, match=f"{name} has changed"):
        next(detector.watch(kit.LIVE))


def test_the_copy_of_a_model_lies_in_memory_where_no_file_can_be_written(script, case_files, tmp_path):
    program = """
import os, resource, sys, numpy, abreast
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
detector = abreast.Detector(sys.argv[1])
os.truncate(sys.argv[1] + "_data", 0)
print(*detector(numpy.zeros((8, 8, 3), "u1")).scores, "/abreast-" in open("/proc/self/maps").read())"""
    assert script(program, shutil.copytree(case_files / "files", tmp_path / "files") / "split.onnx") == "0.9 False\n"
