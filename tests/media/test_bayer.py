"""Sources of bare pixels: Bayer mosaics above all."""

import cv2
import numpy as np
import pytest
from pipeline.nvinfer.rendering import save_config

from bench.tools.mosaics import JETSON, TO_BGR, Sensor
from cli import kit

CELLS = [5, 10, 3]
BOXES = [[kit.cell_box(cell)] for cell in CELLS]
CAPS = f"width={kit.SIDE},height={kit.SIDE},framerate=30/1"


def footage(sensor, path):
    return sensor.source(path, [sensor.mosaic(kit.red_cell(cell)) for cell in CELLS])


@pytest.mark.parametrize("options", [[], ["--preload"], ["--trigger", 500], ["--preload", "--trigger", 500]], ids=str)
def test_a_file_of_mosaics_runs_beside_a_video(abreast, detector, short_video, tmp_path, options):
    done = abreast("run", detector, footage(JETSON, tmp_path / "raw"), short_video, *JETSON.options(), *options)
    assert kit.boxes(kit.lines(done, 0)) == BOXES
    assert kit.boxes(kit.lines(done, 1))[0] == [kit.cell_box(15)]


def test_a_file_for_each_frame_may_have_spare_bytes_at_its_end(abreast, detector, tmp_path):
    for index, cell in enumerate(CELLS):
        (tmp_path / f"{index}.raw").write_bytes(Sensor("bggr", 12).mosaic(kit.red_cell(cell)).tobytes() + bytes(100))
    source = f"gst:multifilesrc location={tmp_path}/%d.raw ! video/x-bayer,format=bggr12le,{CAPS}"
    assert kit.boxes(kit.lines(abreast("run", detector, source))) == BOXES


@pytest.mark.parametrize("pattern", TO_BGR)
def test_gstreamer_s_own_mosaics_are_read(abreast, detector, pattern):
    source = f"gst:videotestsrc pattern=blue ! video/x-bayer,format={pattern},width=62,height=62"
    (line,) = kit.lines(abreast("run", detector, source, "--frames", 1))
    assert [(found["label"], round(found["score"], 2)) for found in line["objects"]] == [("blue", 1)] * 16


def test_a_file_of_ordinary_pixels_needs_only_its_caps(abreast, detector, tmp_path):
    np.stack([kit.red_cell(cell) for cell in CELLS]).tofile(tmp_path / "raw")
    source = f"gst:filesrc location={tmp_path}/raw blocksize={3 * kit.SIDE**2} ! video/x-raw,format=BGR,{CAPS}"
    assert kit.boxes(kit.lines(abreast("run", detector, source))) == BOXES


def test_shifted_words_fail_their_camera_unless_a_shift_is_given(abreast, detector, tmp_path):
    sources = footage(Sensor(bits=10, shift=6), tmp_path / "shifted"), footage(Sensor(bits=10), tmp_path / "plain")
    done = abreast("run", detector, *sources, status=1)
    assert "--bayer-shift, which is 6" in kit.complaint(done)
    assert kit.lines(done, 0) == []
    assert kit.boxes(kit.lines(done, 1)) == BOXES
    assert len(kit.lines(abreast("run", detector, sources[0], "--bayer-shift", 0))) == len(CELLS)


@pytest.mark.parametrize(
    "caps, size, options, named",
    [
        (f"x-bayer,format=rggb10be,{CAPS}", 8192, "", "'rggb10be' is big-endian"),
        (f"x-bayer,format=rgbg,{CAPS}", 4096, "", "'rgbg' is not"),
        (f"x-bayer,format=rggb11le,{CAPS}", 8192, "", "'rggb11le' is not"),
        (f"x-bayer,{CAPS}", 4096, "", "need a format"),
        ("x-bayer,format=rggb,width=1,height=64", 256, "", "from 2 to"),
        (f"x-bayer,format=rggb10le,{CAPS}", 8191, "", "8191 bytes is too small"),
        (f"x-bayer,format=rggb,{CAPS}", 4096, "--bayer-stride 65", "4096 bytes is too small"),
        (f"x-bayer,format=rggb10le,{CAPS}", 8192, "--bayer-stride 126", "stride of 126"),
        (f"x-bayer,format=rggb10le,{CAPS}", 9000, "--bayer-stride 129", "stride of 129"),
        (f"x-bayer,format=rggb,{CAPS}", 64 * 80, "", "give --bayer-stride 80"),
        (f"x-bayer,format=rggb12le,{CAPS}", 8192, "--bayer-shift 5", "--bayer-shift 5"),
        (f"x-bayer,format=rggb,{CAPS}", 4096, "--black-level 255", "at most 254"),
        (f"x-raw,format=RGB,{CAPS}", 4096, "", "4096 bytes is too small"),
    ],
)
def test_what_would_be_misread_is_refused(abreast, detector, tmp_path, caps, size, options, named):
    (tmp_path / "raw").write_bytes(bytes(size))
    source = f"gst:filesrc location={tmp_path}/raw blocksize={size} ! video/{caps}"
    done = abreast("run", detector, source, *options.split(), status=1)
    assert named in kit.complaint(done)
    assert done.stdout == ""


@pytest.mark.parametrize("pattern", TO_BGR)
def test_a_saved_picture_is_developed(abreast, detector, tmp_path, pattern):
    sensor = Sensor(pattern, 12, 4, black_level=200, gains=(2, 1, 1.5), gamma=2.2)
    picture = np.full((37, 53, 3), (60, 130, 220))
    picture[20:, 30:] = (200, 90, 40)
    source = sensor.source(tmp_path / "raw", [sensor.mosaic(picture)])
    abreast("run", detector, source, *sensor.options(), "--conf", 1, "--save", tmp_path / "out.png")
    np.testing.assert_allclose(cv2.imread(str(tmp_path / "out.png")), picture, atol=1)


@pytest.mark.parametrize(
    "options, configured, level",
    [([], False, 0.25 ** (1 / 2.2)), (["--gamma", 1], False, 0.25), ([], True, 0.25), (["--gamma", 2], True, 0.5)],
    ids=["default", "given", "config", "given beside a config"],
)
def test_the_model_and_the_drawing_get_one_gamma(abreast, detector, tmp_path, options, configured, level):
    source = Sensor(bits=10).source(tmp_path / "raw", [np.full((kit.SIDE, kit.SIDE), 256, "<u2")])
    model = [detector]
    if configured:
        keys = {"onnx-file": detector, "net-scale-factor": 1 / 255, "num-detected-classes": 3, "gie-unique-id": 1}
        model = ["--config", save_config(tmp_path / "config.txt", {"property": keys})]
    (line,) = kit.lines(abreast("run", *model, source, *options, "--conf", 0.1))
    assert line["objects"][0]["score"] == pytest.approx(level, abs=0.005)
    abreast("run", *model, source, *options, "--conf", 1, "--save", tmp_path / "out.png")
    np.testing.assert_allclose(cv2.imread(str(tmp_path / "out.png")), 255 * level, atol=1)


def test_raw_outputs_get_no_gamma(abreast, tmp_path):
    source = Sensor(bits=10).source(tmp_path / "raw", [np.full((8, 8), 256, "<u2")])
    model = kit.save_identity(tmp_path / "m.onnx", [1, 3, 8, 8])
    (line,) = kit.lines(abreast("run", model, source, "--layout", "raw", "--outputs", tmp_path / "outputs"))
    np.testing.assert_allclose(np.load(line["outputs"][0]["file"]), 0.25, atol=0.005)


def test_a_saved_video_has_every_mosaic_at_the_rate_of_the_caps(abreast, detector, tmp_path):
    source = footage(JETSON, tmp_path / "raw").replace("framerate=30/1", "framerate=12/1")
    abreast("run", detector, source, *JETSON.options(), "--conf", 1, "--save", tmp_path / "out.avi")
    assert cv2.VideoCapture(str(tmp_path / "out.avi")).get(cv2.CAP_PROP_FPS) == 12
    for frame, cell in zip(kit.read_video(tmp_path / "out.avi"), CELLS, strict=True):
        assert np.abs(frame.astype(int) - kit.red_cell(cell)).mean() < 3


def test_a_mosaic_tagged_as_turned_comes_out_upright(abreast, detector, tmp_path):
    source = footage(Sensor(), tmp_path / "raw") + " ! taginject tags=image-orientation=rotate-180"
    assert kit.boxes(kit.lines(abreast("run", detector, source))) == [[kit.cell_box(15 - cell)] for cell in CELLS]
