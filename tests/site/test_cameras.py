"""Several cameras: triggers, preloading, live sources, and independence from each other."""

import pytest

from cli import kit


def objects(done, camera):
    return [record["objects"] for record in kit.lines(done, camera)]


def assert_cameras_are_independent(abreast, model, sources, *options):
    alone = {source: objects(abreast("run", model, source, *options), 0) for source in sources}
    assert all(any(frames) for frames in alone.values())
    for order, how in [
        (sources, ["--threads", 1]),
        (sources[::-1], ["--threads", 3]),
        (sources[2:] + sources[:2], ["--threads", 2, "--trigger", 1000, "--preload"]),
    ]:
        done = abreast("run", model, *order, *options, *how)
        assert {source: objects(done, camera) for camera, source in enumerate(order)} == alone


def test_a_cameras_boxes_do_not_depend_on_the_others(abreast, detector):
    shapes = [("smpte", 64, 64), ("ball", 97, 33), ("circular", 40, 90), ("gamut", 320, 240), ("pinwheel", 65, 63)]
    sources = [f"gst:videotestsrc pattern={p} ! video/x-raw,format=I420,width={w},height={h}" for p, w, h in shapes]
    assert_cameras_are_independent(abreast, detector, sources, "--frames", 8, "--conf", 0.01)


@pytest.mark.slow
def test_a_real_cameras_boxes_do_not_depend_on_the_others(abreast, data):
    sources = sorted((data / "video" / "rig").iterdir())
    model = data / "models" / "yolo11n_dynamic.onnx"
    assert_cameras_are_independent(abreast, model, sources, "--frames", 2, "--size", 320, "--conf", 0.01)


@pytest.mark.slow
def test_real_footage_raises_no_false_alarm(abreast, detector, data):
    clips = sorted((data / "video").glob("*/*"))
    done = abreast("run", detector, *clips)
    assert "abreast:" not in done.stderr
    assert all(len(kit.lines(done, camera)) > 50 for camera in range(len(clips)))


def test_a_trigger_runs_frame_k_of_every_source_before_any_later_one(abreast, detector, video, short_video):
    done = abreast("run", detector, short_video, video, video, "--trigger", 200)
    records = kit.lines(done)
    assert [record["frame"] for record in records] == sorted([*range(3), *range(12), *range(12)])
    ticks = sorted(max(r["latency_ms"]["total"] for r in records if r["frame"] == k) for k in range(12))
    count, median, p99, longest = map(float, kit.summary(done.stderr)["tick"][:4])
    assert [count, p99, longest] == pytest.approx([12, ticks[11], ticks[11]], abs=0.006)
    # The histogram's half step adds to the rounding of both figures.
    assert median == pytest.approx(ticks[5], abs=0.003 * ticks[5] + 0.006)


def test_a_trigger_that_is_too_fast_loses_no_frame_and_counts_as_late(abreast, detector, video):
    done = abreast("run", detector, video, "--trigger", 1e6)
    assert len(kit.lines(done)) == 12
    assert "11 late" in done.stderr


def test_an_unreadable_image_sits_its_tick_out(abreast, detector, short_video, tmp_path):
    for name in "ac":
        kit.save_image(tmp_path / f"{name}.png", kit.red_cell(0))
    (tmp_path / "b.png").touch()
    done = abreast("run", detector, tmp_path, short_video, "--trigger", 1000, status=1)
    assert [record["frame"] for record in kit.lines(done)] == [0, 0, 1, 2, 2]


def test_preload_stops_at_its_limit_before_running_anything(abreast, detector):
    done = abreast("run", detector, "gst:videotestsrc", "--preload", "--preload-limit", 5, status=1)
    assert "5 MB" in kit.complaint(done)
    assert done.stdout == ""


@pytest.mark.parametrize("option", [["--preload"], ["--trigger", 10]])
def test_a_live_source_cannot_be_replayed(abreast, detector, option):
    assert "live" in kit.complaint(abreast("run", detector, kit.LIVE, *option, status=2))


def test_a_live_source_that_outruns_the_model_drops_frames_and_counts_them(abreast, tmp_path):
    slow = kit.save_identity(tmp_path / "slow.onnx", [1, 3, 1024, 1024])
    done = abreast("run", slow, kit.LIVE.replace("100/1", "100000/1"), "--frames", 200, "--layout", "raw")
    numbers = [record["frame"] for record in kit.lines(done)]
    frames, dropped = map(int, kit.summary(done.stderr)["0"][:2])
    assert (frames, frames + dropped) == (len(numbers), 200)
    assert dropped > 0
    assert numbers == sorted(set(numbers))
    assert numbers[-1] == 199


def test_the_first_files_get_the_incremental_state_however_slow_they_are(abreast, tmp_path):
    model = kit.blunt(kit.save_identity(tmp_path / "large.onnx", [1, 3, 512, 512]))
    quick = "gst:videotestsrc ! video/x-raw,width=64,height=64"
    options = ["--layout", "raw", "--frames", 1, "--incremental"]
    state_mb = float(kit.summary(abreast("run", model, quick, *options).stderr, 1)["0"][1])
    slow = f"{quick} ! identity sleep-time=200000"
    done = abreast("run", model, slow, quick, *options, "--state-limit", round(1.5 * state_mb))
    assert "camera 0," not in done.stderr and f"camera 1, {quick}: runs dense" in done.stderr
