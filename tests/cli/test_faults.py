"""Bad sources, signals, and readers that go away."""

import json
import os
import re
import select
import signal
import socket
import subprocess

import numpy as np
import pytest

from cli import kit, watching

# It gives one frame. Then nothing can wake the element, so its pipeline cannot be stopped.
HANGS = (
    "gst:concat name=join videotestsrc num-buffers=1 ! join. "
    "videotestsrc ! identity sleep-time=1000000000 ! join. join. ! video/x-raw,format=RGB,width=64,height=64"
)


def make_text(path):
    path.write_text("This is no picture.\n" * 50)


def make_sound(path):
    kit.gst_launch("audiotestsrc num-buffers=10 ! vorbisenc ! matroskamux", path)


@pytest.mark.parametrize(
    "name, make, cause",
    [
        ("missing.mp4", lambda path: None, "No such file"),
        ("empty.mp4", lambda path: path.touch(), "empty"),
        ("text.mp4", make_text, "not a video"),
        ("noise.avi", lambda path: path.write_bytes(bytes(range(1, 200)) * 50), "not a video"),
        ("text.jpg", make_text, "not an image"),
        ("sound.mkv", make_sound, "no video"),
        ("folder", lambda path: path.mkdir(), "no images"),
    ],
)
def test_a_bad_file_is_one_line_and_the_others_finish(abreast, detector, video, tmp_path, name, make, cause):
    make(tmp_path / name)
    done = abreast("run", detector, tmp_path / name, video, status=1)
    assert f"camera 0, {tmp_path / name}: " in kit.complaint(done)
    assert cause in kit.complaint(done).split(name)[-1]
    assert len(kit.lines(done, 1)) == 12


@pytest.mark.parametrize(
    "source, cause",
    [
        ("gst:nosuchsrc", "nosuchsrc"),
        ("gst:", "syntax"),
        ("gst:videotestsrc ! fakesink", "link"),
        ("gst:audiotestsrc", "no video"),
        ("gst:videotestsrc num-buffers=0", "no frames"),
        ("nosuch://camera", "nosuch"),
        ("/dev/null", "not a V4L2 device"),
    ],
)
def test_a_bad_pipeline_uri_or_device_is_one_line(abreast, detector, source, cause):
    assert cause in kit.complaint(abreast("run", detector, source, status=1)).removeprefix(
        f"abreast: camera 0, {source}"
    )


@pytest.mark.parametrize("suffix", [".avi", ".mp4", ".mkv"])
def test_a_truncated_video_gives_what_it_has_and_is_reported(abreast, detector, tmp_path, suffix):
    path = kit.save_video(tmp_path / f"cut{suffix}", [k % 16 for k in range(200)])
    assert len(kit.lines(abreast("run", detector, path))) == 200
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    done = abreast("run", detector, path, status=1)
    count = len(kit.lines(done))
    assert 20 < count < 200
    assert f"after {count} frames: the file is truncated" in kit.complaint(done)


def test_a_movie_cut_before_its_index_is_reported(abreast, detector, tmp_path):
    path = kit.save_video(tmp_path / "cut.mov", list(range(16)) * 10)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "truncated" in kit.complaint(abreast("run", detector, path, status=1))


@pytest.mark.lengthy
@pytest.mark.parametrize("form", ["{}", "file://{}", "gst:filesrc location={}"], ids=["path", "uri", "pipeline"])
def test_a_demuxer_that_fails_at_once_is_always_heard(abreast, detector, tmp_path, form):
    """Left to itself, decodebin loses about one such error in 50."""
    path = kit.save_video(tmp_path / "cut.mov", list(range(16)))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    notes = abreast("run", detector, *[form.format(path)] * 100, status=1, timeout=60).stderr
    assert len(set(re.findall(r"abreast: camera (\d+),", notes))) == 100


def test_a_pipeline_that_fails_half_way_keeps_its_results(abreast, detector):
    done = abreast("run", detector, "gst:videotestsrc ! identity error-after=8", status=1)
    assert "after 7 frames" in kit.complaint(done)
    assert len(kit.lines(done)) == 7


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".ppm", ".tif"])
def test_a_truncated_image_is_reported_and_its_folder_goes_on(abreast, detector, tmp_path, suffix):
    picture = np.random.default_rng(1).integers(0, 255, (64, 64, 3), np.uint8)
    _, cut, _ = (kit.save_image(tmp_path / f"{name}{suffix}", picture) for name in "abc")
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 2 // 3])
    done = abreast("run", detector, tmp_path, status=1)
    assert cut.name in kit.complaint(done)
    assert [record["frame"] for record in kit.lines(done)] == [0, 2]


def test_a_phones_heic_photo_is_not_passed_over(abreast, detector, tmp_path):
    kit.save_image(tmp_path / "IMG_1.JPG", kit.red_cell(3))
    (tmp_path / "IMG_2.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    done = abreast("run", detector, tmp_path, status=1)
    assert "IMG_2.HEIC: not an image that can be decoded" in kit.complaint(done) and len(kit.lines(done)) == 1


def test_passwords_never_reach_the_output(abreast, detector, video):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{refusing.getsockname()[1]}"
        sources = [
            f"rtsp://admin:hunter2@{host}/door",
            f"nosuch://admin:hunter2@hunter2/hunter2@{host}/door",
            f"rtsp://{host}/door?user=admin&password=hunter2",
            f'gst:rtspsrc location=rtsp://{host}/door user-id=admin user-pw="a hunter2"',
            rf'gst:rtspsrc location=rtsp://{host}/door user-pw="a\" hunter2"',
            rf"gst:rtspsrc location=rtsp://{host}/door user-pw=a&b\ hunter2",
            f"rtsp://{host}/user=admin_password=hunter2_channel=1",
        ]
        done = abreast("run", detector, video, *sources, "--camera-attempts=1", status=1)
    assert done.stderr.count(f"rtsp://***@{host}/door") == 2
    assert done.stderr.count("user-pw=***: Could not") == 3
    assert "hunter2" not in done.stdout + done.stderr


def test_a_mistyped_uri_keeps_its_password_to_itself(abreast, detector):
    starts = ["", "//", "rtsp:", "rtsp:/", "rtsp//", "rtsp;//", "rtsp/", " rtsp://", "gst:"]
    sources = [f"{start}admin:{password}@door/x" for start in starts for password in ["hunter2", "/hunter2 :@hunter2"]]
    sources += [f"door/x?{name}=hunter2" for name in ["pw", "user=admin&PW", "loginpw", "psw", "api_key", "auth"]]
    done = abreast("run", detector, *sources, status=1)
    assert len(done.stderr.splitlines()) == len(sources)
    assert "hunter2" not in done.stderr
    assert "rtsp:/***@door/x: there is no such file, and a URI must begin as rtsp:// does" in done.stderr


def test_what_is_no_password_is_shown(abreast, detector):
    sources = [
        "door@2x.mp4",
        "12:30.mp4",
        "nosuch://door/@x",
        "what?.mp4",
        "take#2.mp4",
        "gst:nosuchsrc name=a:b ! filesink location=a@b",
    ]
    assert "***" not in abreast("run", detector, *sources, status=1).stderr


def start(binary, *args):
    """Under nohup it would inherit SIGHUP as ignored."""
    command = ["env", "--default-signal", binary, "run", *args]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)


def test_a_reader_that_leaves_ends_an_endless_run(binary, detector):
    with start(binary, detector, kit.LIVE, "gst:videotestsrc") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(30) == 1
        assert process.stderr.read() == b"abreast: cannot write to standard output: Broken pipe\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_completes_the_lines_the_video_and_the_summary(binary, detector, tmp_path, number):
    silent = f"{kit.LIVE} ! valve drop=true"
    with start(binary, detector, kit.LIVE, silent, "--save", tmp_path) as process:
        first = [process.stdout.readline() for _ in range(5)]
        process.send_signal(number)
        rest, stderr = process.communicate(timeout=30)
    assert process.returncode == 0
    records = [json.loads(line) for line in first + rest.splitlines()]
    assert int(kit.summary(stderr.decode())["0"][0]) == len(records)
    assert len(kit.read_video(tmp_path / "camera-0.mp4")) == len(records)


def test_a_signal_ends_the_wait_for_a_trigger(binary, detector, video):
    with start(binary, detector, video, "--trigger", "0.001") as process:
        process.stdout.readline()
        process.terminate()
        assert process.communicate(timeout=30)[0] == b""
    assert process.returncode == 0


@pytest.mark.parametrize("how, lines", [(["--trigger", 100], 2), (["--preload"], 0)], ids=["trigger", "preload"])
def test_a_signal_ends_a_replay_whose_source_hangs(follow, image, how, lines):
    # Its complaint shows that the sources are open, and that any first tick has run.
    (image.parent / "later.png").touch()
    run = follow(image.parent, HANGS, *how, "--camera-timeout-ms=100")
    run.await_note(0, "later.png")
    run.await_note(1, "no frame came for 0.1 s; still waiting")
    run.finish(status=1)
    assert len(run.records) == lines


def test_a_source_that_will_not_open_is_reported_and_a_signal_completes_the_trace(follow, video, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    run = follow(
        f"gst:filesrc location={pipe}",
        video,
        "--camera-timeout-ms=1",
        "--trace",
        tmp_path / "trace.json",
        "--report",
        tmp_path / "r.html",
    )
    run.await_note(0, "still waiting")
    run.finish(status=1)
    assert run.notes[-1] == "abreast: no camera gave a frame\n"
    assert json.loads((tmp_path / "trace.json").read_text())


def test_a_pipe_waits_for_its_writer_and_holds_up_no_other_camera(follow, video, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    run = follow(pipe, video, "--camera-timeout-ms=1")
    run.await_note(0, "still waiting")
    run.until(lambda: len(run.lines(1)) == 12)
    pipe.write_bytes(video.read_bytes())
    run.finish(None)
    assert kit.boxes(run.lines(0)) == kit.boxes(run.lines(1))


@pytest.mark.parametrize("source", ["{}", "gst:filesrc location={}", HANGS], ids=["pipe", "opening", "reading"])
def test_plan_gives_up_on_a_source_that_hangs(abreast, detector, tmp_path, source):
    os.mkfifo(pipe := tmp_path / "pipe")
    done = abreast("plan", detector, source.format(pipe), "--camera-timeout-ms=150", status=1, timeout=60)
    assert kit.complaint(done).endswith(": it gave no frame in 0.3 s")


@pytest.mark.parametrize("both", [False, True], ids=["stdout", "stderr-too"])
def test_a_signal_ends_a_run_whose_output_nobody_reads(binary, detector, video, tmp_path, both):
    reading, writing = os.pipe()
    while select.select([], [writing], [], 0)[1]:
        os.write(writing, bytes(select.PIPE_BUF))
    command = [binary, "run", detector, video, "--layout", "raw", "--outputs", tmp_path]
    process = subprocess.Popen(command, stdout=writing, stderr=writing if both else subprocess.PIPE)
    try:
        # A frame's tensors are written just before its line.
        watching.eventually(lambda: list(tmp_path.rglob("*.npy")))
        process.terminate()
        stderr = process.communicate(timeout=watching.PATIENCE_S)[1]
    finally:
        process.kill()
        os.close(reading)
        os.close(writing)
    assert process.returncode == 1
    assert both or stderr == b"abreast: cannot write to standard output: nothing reads it\n"
