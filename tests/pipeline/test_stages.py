"""--fps, --classes, --name and --classify."""

import numpy as np
import pytest
from media import card

from cli import kit


def numbers(done, camera=None):
    return [line["frame"] for line in kit.lines(done, camera)]


def clock(rate, frames):
    return f"gst:videotestsrc num-buffers={frames} ! video/x-raw,width=64,height=64,framerate={rate}"


@pytest.mark.parametrize(
    "rate, fps, wanted",
    [
        ("30/1", 5, range(0, 60, 6)),
        ("30000/1001", 5, range(0, 60, 6)),
        ("25/1", 10, [5 * (k // 2) + 3 * (k % 2) for k in range(24)]),
        ("10/1", 10, range(60)),
        ("10/1", 25, range(60)),
        ("10/1", 0.25, [0, 40]),
    ],
)
def test_fps_goes_by_the_frames_own_times(abreast, detector, rate, fps, wanted):
    assert numbers(abreast("run", detector, clock(rate, 60), "--fps", fps)) == list(wanted)


def test_fps_follows_a_rate_that_varies_and_saves_those_times(probe, case_files, tmp_path):
    lines = probe(case_files / "videos/variable-rate.mkv", "--fps", 5, "--save", tmp_path / "out.mp4")
    times = [line["pts_ns"] / 1e9 for line in lines]
    assert times == pytest.approx([0, 0.4, 0.8, 1.2, 1.6, 2, 2.2, 2.4, 2.6, 2.8])
    assert [float(time) for (time,) in card.ffprobe(tmp_path / "out.mp4", "packet=pts_time")] == pytest.approx(times)


@pytest.mark.parametrize("how", [[], ["--preload"], ["--trigger", 1000]], ids=["free", "preload", "trigger"])
def test_each_camera_may_have_its_own_rate_and_images_have_none(abreast, detector, video, image, how):
    kit.save_image(image.with_name("six.png"), kit.red_cell(6))
    done = abreast("run", detector, video, video, image.parent, "--fps", "2.5,0,1", *how)
    assert [numbers(done, camera) for camera in range(3)] == [[0, 4, 8], list(range(12)), [0, 1]]


def test_a_skipped_frames_pixels_are_not_read(abreast, detector, tmp_path):
    """A mosaic whose words do not fit its bits is refused as it is read."""
    caps = "video/x-bayer,format=rggb10le,width=64,height=64,framerate=10/1"
    source = f"gst:multifilesrc location={tmp_path}/%d.raw stop-index=3 caps={caps} ! identity datarate={64 * 64 * 20}"
    for number, word in enumerate([0, 65535, 0, 65535]):
        np.full(64 * 64, word, "<u2").tofile(tmp_path / f"{number}.raw")
    assert "--bayer-shift" in kit.complaint(abreast("run", detector, source, status=1))
    assert numbers(abreast("run", detector, source, "--fps", 5)) == [0, 2]


@pytest.mark.parametrize(
    "options, said",
    [
        (["--classes", "red,gren"], "the model has no class 'gren': the nearest is green"),
        (["--classes", "3"], "the model has no class '3'"),
        (["--classify", "purple=tints.onnx"], "the model has no class 'purple'"),
        (["--name", "gate,yard"], "--name has 2 values for 1 sources"),
        (["--fps", "1,2"], "--fps has 2 values for 1 sources"),
    ],
)
def test_a_wrong_value_is_named(abreast, detector, image, options, said):
    assert said in kit.complaint(abreast("run", detector, image, *options, status=2))


def test_classes_are_named_in_any_letter_case_and_names_stay_text(abreast, detector, image):
    (line,) = kit.lines(abreast("run", detector, image, "--classes", "Blue, RED", "--name", 'a "b"\\'))
    assert (line["name"], kit.boxes([line])) == ('a "b"\\', [[kit.cell_box(5)]])
    assert kit.boxes(kit.lines(abreast("run", detector, image, "--classes", "green"))) == [[]]
