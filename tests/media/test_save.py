"""--save."""

import shutil
import signal
import subprocess

import cv2
import numpy as np
import pytest
from media import card

from cli import kit


def outline(picture, box):
    """Whether the first class's green runs along the bottom of the box."""
    x1, _, x2, y2 = box
    blue, green, red = picture[y2 - 1, x1 + 2 : x2 - 2].mean(0)
    return green > 130 and green > blue


def test_a_folder_gets_a_video_or_images_for_each_camera(abreast, detector, video, tmp_path):
    for name in ["a.jpg", "b.png", "c.bmp"]:
        kit.save_image(tmp_path / "in" / name, kit.red_cell(9))
    out = tmp_path / "new" / "out"
    abreast("run", detector, video, tmp_path / "in", "--save", out)
    assert sorted(path.name for path in (out / "camera-1").iterdir()) == ["a.jpg", "b.png", "c.bmp.png"]
    assert all(outline(cv2.imread(str(path)), kit.cell_box(9)) for path in (out / "camera-1").iterdir())
    frames = kit.read_video(out / "camera-0.mp4")
    assert [outline(frame, kit.cell_box(9)) for frame in frames] == [k == 9 for k in range(12)]


@pytest.mark.parametrize("suffix", [".mp4", ".MOV", ".mkv", ".avi", ".webm"])
def test_a_video_keeps_the_sources_frames_size_and_rate(abreast, detector, video, tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    abreast("run", detector, video, "--save", path)
    assert np.shape(kit.read_video(path)) == (12, kit.SIDE, kit.SIDE, 3)
    assert cv2.VideoCapture(str(path)).get(cv2.CAP_PROP_FPS) == pytest.approx(10)


def test_a_video_name_is_numbered_for_several_cameras(abreast, detector, video, short_video, tmp_path):
    abreast("run", detector, video, short_video, "--save", tmp_path / "out.mkv")
    assert {path.name: len(kit.read_video(path)) for path in tmp_path.iterdir()} == {"out-0.mkv": 12, "out-1.mkv": 3}


def test_images_of_any_size_make_one_video(abreast, detector, tmp_path):
    for index, size in enumerate([(33, 47), (100, 20), (64, 64)]):
        kit.save_image(tmp_path / f"{index}.png", np.zeros((*size, 3), np.uint8))
    abreast("run", detector, tmp_path, "--save", tmp_path / "out.mp4")
    assert np.shape(kit.read_video(tmp_path / "out.mp4")) == (3, 34, 48, 3)


def test_a_picture_shows_the_last_frame_with_its_label(abreast, detector, video, tmp_path):
    labels = tmp_path / "labels.txt"
    labels.write_text("wine\ngrass\nsky\n")
    abreast("run", detector, video, "--save", tmp_path / "red.png")
    abreast("run", detector, video, "--save", tmp_path / "wine.png", "--labels", labels)
    red, wine = (cv2.imread(str(tmp_path / name)) for name in ["red.png", "wine.png"])
    assert outline(red, kit.cell_box(11))
    assert (red != wine).any()


def test_a_picture_of_several_cameras_is_a_mosaic(abreast, detector, tmp_path):
    sources = [f"gst:videotestsrc pattern={colour}" for colour in ["blue", "green", "red"]]
    abreast("run", detector, *sources, "--frames", 2, "--conf", 1, "--save", tmp_path / "all.jpg")
    mosaic = cv2.imread(str(tmp_path / "all.jpg"))
    height, width, _ = mosaic.shape
    centres = mosaic[height // 4 :: height // 2, width // 4 :: width // 2].reshape(4, 3)
    np.testing.assert_allclose(centres, [[255, 0, 0], [0, 255, 0], [0, 0, 255], [0, 0, 0]], atol=8)


@pytest.mark.parametrize(
    "source, target",
    [
        ("{}/clip.mp4", "clip.mp4"),
        ("{}/clip.mp4", "link.mp4"),
        ("{}/clip.mp4", "new/../clip.mp4"),
        ("gst:filesrc location={}/clip.mp4", "clip.mp4"),
        ("{}/camera-0", "."),
    ],
)
def test_a_source_is_never_overwritten(abreast, detector, video, tmp_path, source, target):
    files = [shutil.copy(video, tmp_path / "clip.mp4"), kit.save_image(tmp_path / "camera-0/a.png", kit.red_cell(0))]
    (tmp_path / "link.mp4").symlink_to("clip.mp4")
    before = [path.read_bytes() for path in files]
    done = abreast("run", detector, source.format(tmp_path), "--save", tmp_path / target, status=2)
    assert "overwrite" in kit.complaint(done)
    assert [path.read_bytes() for path in files] == before


@pytest.mark.parametrize("name", ["full.mp4", "full.png"])
def test_a_full_disk_is_one_line(abreast, detector, tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    done = abreast("run", detector, "gst:videotestsrc", "--frames", 100, "--save", tmp_path / name, status=1)
    assert f"cannot write {tmp_path / name}" in kit.complaint(done)


def test_a_folder_that_cannot_be_made_is_found_before_running(abreast, detector, video):
    done = abreast("run", detector, video, "--save", video / "out", status=1)
    assert "Not a directory" in kit.complaint(done)
    assert done.stdout == ""


@pytest.mark.parametrize(
    "option, start", [("--save", "rtsp://"), ("--save", "rtsp//"), ("--save", ""), ("--outputs", "rtsp:/")]
)
def test_a_uri_is_no_place_to_write(abreast, detector, video, tmp_path, monkeypatch, option, start):
    monkeypatch.chdir(tmp_path)
    done = abreast("run", detector, video, option, f"{start}admin:hunter2@door/out", status=2)
    assert f"{option} takes a path, not a URI" in kit.complaint(done)
    assert "hunter2" not in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm"])
def test_a_video_keeps_each_frames_time(probe, case_files, tmp_path, suffix):
    lines = probe(case_files / "videos/variable-rate.mkv", "--save", tmp_path / f"out{suffix}")
    saved = [float(time) for (time,) in card.ffprobe(tmp_path / f"out{suffix}", "packet=pts_time")]
    assert saved == pytest.approx([line["pts_ns"] / 1e9 for line in lines]) and saved[-1] == 2.96


def test_an_avi_file_that_cannot_keep_the_times_says_so(abreast, detector, case_files, tmp_path):
    done = abreast("run", detector, case_files / "videos/variable-rate.mkv", "--save", tmp_path / "out.avi", status=1)
    assert "save as .mp4" in kit.complaint(done)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm", ".avi"])
def test_a_kill_costs_a_video_at_most_its_last_two_seconds(follow, tmp_path, suffix):
    run = follow(
        "gst:videotestsrc ! video/x-raw,width=64,height=64,framerate=10/1", "--save", tmp_path / f"out{suffix}"
    )
    run.await_frames(0, 50)
    run.finish(signal.SIGKILL, status=-signal.SIGKILL)
    assert len(kit.read_video(tmp_path / f"out{suffix}")) >= len(run.records) - 20


@pytest.mark.parametrize("suffix", [".mp4", ".mov"])
def test_a_disk_that_fills_costs_a_video_at_most_its_last_two_seconds(binary, detector, tmp_path, suffix):
    source = "gst:videotestsrc pattern=snow ! video/x-raw,width=64,height=64,framerate=10/1"
    command = [
        "prlimit",
        "--fsize=300000",
        binary,
        "run",
        detector,
        source,
        "--threads=1",
        "--save",
        tmp_path / f"out{suffix}",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "File too large" in kit.complaint(done)
    assert len(kit.read_video(tmp_path / f"out{suffix}")) >= len(kit.lines(done)) - 20 > 20


@pytest.mark.slow
@pytest.mark.parametrize("kind, save", [(".jpg", []), (".jpg", ["--save", "all.jpg"]), (".avi", ["--save", "out"])])
def test_memory_does_not_grow_with_the_number_of_files(binary, detector, tmp_path, kind, save):
    photo = kit.save_image(tmp_path / "photo.jpg", np.zeros((1500, 2000, 3) if kind == ".jpg" else (480, 640, 3), "u1"))
    path = photo if kind == ".jpg" else card.ffmpeg("-loop", 1, "-i", photo, "-frames:v", 3, tmp_path / "clip.avi")

    def peak_kib(count):
        command = ["/usr/bin/time", "-f", "%M", binary, "run", detector, "--threads=2", *[path] * count, *save]
        done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
        assert {line["camera"] for line in kit.lines(done)} == set(range(count))
        return int(done.stderr.split()[-1])

    # Growth with the files would give nearly 5 times as much. What malloc's arenas keep gives up to 1.7 times.
    assert peak_kib(80) < 2.2 * peak_kib(16)
