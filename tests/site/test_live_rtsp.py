"""Cameras on a real RTSP server: transports, passwords, faults and rates."""

import signal
import time

import numpy as np
import pytest

from cli import kit, live_kit

ONCE = "--camera-attempts=1"
SOUND = "audiotestsrc is-live=true ! alawenc ! rtppcmapay"


def rate_hz(records):
    """By the frames' numbers and times, which a busy machine changes only a little."""
    steps = np.diff([[record["frame"], record["pts_ns"]] for record in records], axis=0)
    assert (steps[:, 0] > 0).all() and (steps[:, 1] >= 0).all()
    return np.median(1e9 * steps[:, 0] / np.maximum(steps[:, 1], 1))


@pytest.mark.parametrize("transport, other", [("tcp", "udp"), ("udp", "tcp")])
def test_each_transport_carries_frames_and_no_other_is_used(abreast, detector, rtsp_camera, transport, other):
    with_sound = f"{live_kit.footage(hz=50)} {SOUND} name=pay1"
    url = rtsp_camera().start(with_sound, transports=transport).url()
    for choice in (transport, "auto"):
        done = abreast("run", detector, url, "--rtsp-transport", choice, "--frames", 5)
        assert {frozenset(live_kit.labels(record)) for record in kit.lines(done)} == {frozenset(["red"])}
        assert [(row["in"], row["faults"]) for row in live_kit.accounts(done.stderr)] == [(5, 0)]
    refused = abreast("run", detector, url, "--rtsp-transport", other, ONCE, status=1)
    assert kit.complaint(refused).endswith(f"its video over {other.upper()}: try --rtsp-transport {transport}")


@pytest.mark.parametrize(
    "transport, packing",
    [("tcp", "jpegenc ! rtpjpegpay"), ("udp", "vp8enc deadline=1 ! rtpvp8pay")],
    ids=["jpeg", "vp8"],
)
def test_latency_counts_from_arrival_whatever_the_cameras_clock_says(follow, rtsp_camera, transport, packing):
    frames, pause_s = 6, 0.15
    # By its timestamps, each frame follows the last by a hundredth of a second.
    slow = live_kit.footage(hz=100).replace(
        "jpegenc ! rtpjpegpay", f"identity sleep-time={pause_s * 1e6:.0f} ! {packing}"
    )
    url = rtsp_camera().start(slow.replace("is-live=true", "")).url()
    start = time.monotonic()
    # In this mode the jitter buffer believes them, so that its timestamps are far from the truth.
    run = follow(f"gst:rtspsrc location={url} protocols={transport} latency=0 buffer-mode=none", "--frames", frames)
    last = run.until(lambda: [record for record in run.records if record["frame"] == frames - 1])[0]
    since_it_could_be_sent_s = time.monotonic() - start - frames * pause_s
    run.finish(None)
    assert last["latency_ms"]["total"] < 1000 * since_it_could_be_sent_s


def test_latency_includes_what_follows_arrival(abreast, detector, rtsp_camera):
    url = rtsp_camera().start(live_kit.footage(hz=50)).url()
    source = f"gst:rtspsrc location={url} latency=0 ! rtpjpegdepay ! identity sleep-time=50000"
    done = abreast("run", detector, source, "--frames", 2)
    assert min(record["latency_ms"]["queue"] for record in kit.lines(done)) >= 50


def test_a_stream_that_is_absent_or_has_no_video_says_so(abreast, detector, rtsp_camera):
    camera = rtsp_camera().start(SOUND + " name=pay0")
    done = abreast("run", detector, camera.url(0), camera.url(1), ONCE, status=1)
    assert f"{camera.url(0)}: it has no video track" in done.stderr
    assert f"{camera.url(1)}: Not found" in done.stderr


def test_a_missing_codec_is_not_taken_for_a_refused_transport(abreast, detector, rtsp_camera):
    url = rtsp_camera().start().url()
    done = abreast("run", detector, url, ONCE, status=1, env={"GST_PLUGIN_FEATURE_RANK": "rtpjpegdepay:NONE"})
    assert "no video track" in kit.complaint(done)


def test_a_password_opens_its_camera_and_is_written_nowhere(abreast, detector, rtsp_camera, tmp_path):
    camera = rtsp_camera().start(live_kit.footage(hz=50), user="admin", password="hunter2 @/&")
    sources = [
        camera.url(login="admin:hunter2%20%40%2F&@"),
        f'gst:rtspsrc location={camera.url()} latency=0 user-id=admin user-pw="hunter2 @/&"',
        camera.url(login="admin:hunter2-wrong@"),
        camera.url(),
    ]
    outputs = ["--trace", tmp_path / "trace.json", "--report", tmp_path / "report.html", "--save", tmp_path / "saved"]
    done = abreast("run", detector, *sources, "--frames", 3, *outputs, status=1)
    # A password that is refused is not tried again.
    assert [(row["in"], row["faults"]) for row in live_kit.accounts(done.stderr)] == [(3, 0), (3, 0), (0, 1), (0, 1)]
    assert f"camera 2, {camera.url(login='***@')}: Unauthorized" in done.stderr
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) == 4
    assert not any("hunter2" in path.name or b"hunter2" in path.read_bytes() for path in files)
    assert "hunter2" not in done.stdout + done.stderr


def test_a_password_that_an_error_quotes_out_of_its_place_is_hidden(abreast, detector):
    done = abreast("run", detector, "gst:rtspsrc user-pw=hunter2 latency=hunter2", status=1)
    assert 'to "***"' in kit.complaint(done)


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_cameras_fail_and_rejoin_one_by_one_while_another_goes_on(follow, rtsp_camera, transport, tmp_path):
    steady, late, lost, resized = cameras = [rtsp_camera() for _ in range(4)]
    for camera in (steady, lost, resized):
        camera.start()
    urls = [camera.url() for camera in cameras]
    run = follow(*urls, "--rtsp-transport", transport, "--save", tmp_path / "out.avi", live_kit.EAGER)
    run.await_note(1, "Failed to connect")
    for index in (0, 2, 3):
        run.until(lambda index=index: run.lines(index))
    assert not run.lines(1)

    lost.stop()
    resized.stop()
    for index in (2, 3):
        run.await_note(index, "trying again")
    run.await_frames(0)

    late.start(live_kit.footage("green"))
    lost.start(live_kit.footage("green"))
    resized.start(live_kit.footage("green", side=128))
    for index in (1, 2, 3):
        run.until(lambda index=index: any(live_kit.labels(record) == {"green"} for record in run.lines(index)))
    run.finish()

    assert [max(max(kit.boxes(run.lines(index))[-1])) for index in range(4)] == [64, 64, 64, 128]
    assert run.said(0) == []
    assert all(run.said(index)[-1].startswith("connected after") for index in (1, 2, 3))
    rows = live_kit.accounts(run.stderr)
    assert [(row["faults"] > 0, row["state"]) for row in rows] == [(False, "up")] + [(True, "up")] * 3
    assert [row["results"] for row in rows] == [len(run.lines(index)) for index in range(4)]
    assert rate_hz(run.lines(0)) == pytest.approx(15, rel=0.5)
    for key in ("frame", "pts_ns"):
        values = [record[key] for record in run.lines(3)]
        assert values == sorted(values)
    assert {frame.shape for frame in kit.read_video(tmp_path / "out-3.avi")} == {(64, 64, 3)}


def test_no_box_survives_a_reconnection(follow, blunt_detector, rtsp_camera):
    camera = rtsp_camera().start(live_kit.footage(hz=50))
    run = follow(camera.url(), "--incremental", "--lifetime", 100000, live_kit.EAGER, model=blunt_detector)
    run.await_frames(0)
    camera.stop()
    run.await_note(0, "trying again")
    camera.start(live_kit.footage("black", hz=50))
    run.until(lambda: not run.lines(0)[-1]["objects"])
    run.finish()
    assert next(record for record in run.lines(0) if not record["objects"])["work"] > 0.99


def test_the_watchdog_reports_a_camera_that_hangs_and_it_rejoins(follow, rtsp_camera):
    camera = rtsp_camera().start()
    run = follow(camera.url(), kit.LIVE, live_kit.EAGER, "--camera-timeout-ms=1500")
    run.await_frames(0, 1)
    camera.freeze()
    run.await_note(0, "no frame came for 1.5 s")
    run.await_frames(1)
    camera.thaw()
    run.await_frames(0)
    run.finish()
    assert run.said(0)[-1].startswith("connected after")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_run_whose_cameras_hang(follow, rtsp_camera, number, tmp_path):
    playing, mute = rtsp_camera().start(), rtsp_camera().start()
    mute.freeze()
    # Nothing can wake this element, so its pipeline cannot be stopped.
    stuck = f"{kit.LIVE} ! identity sleep-time=1000000000"
    run = follow(playing.url(), mute.url(), stuck, "--save", tmp_path, "--trace", tmp_path / "trace.json")
    run.await_frames(0)
    playing.freeze()
    start = time.monotonic()
    run.finish(number)
    # It takes 0.6 s. This leaves a busy machine room, and is short of the watchdog and of GStreamer's timeouts.
    assert time.monotonic() - start < 6
    assert [row["results"] for row in live_kit.accounts(run.stderr)] == [len(run.records), 0, 0]
    assert len(kit.read_video(tmp_path / "camera-0.mp4")) == len(run.records)
    assert (tmp_path / "trace.json").read_text().rstrip().endswith("]")


def test_a_slow_and_a_fast_camera_each_run_at_their_own_rate(follow, rtsp_camera):
    rates_hz = [2, 15]
    camera = rtsp_camera().start(*(live_kit.footage("snow", hz=hz) for hz in rates_hz))
    run = follow(camera.url(0), camera.url(1))
    run.await_frames(0, 4)
    run.until(lambda: len(run.lines(1)) > 10)
    run.finish()
    for index, hz in enumerate(rates_hz):
        records = run.lines(index)
        assert rate_hz(records) == pytest.approx(hz, rel=0.5)
        # No two frames of snow have the same scores.
        assert len({str(record["objects"]) for record in records}) == len(records)


def test_a_run_with_an_end_gives_up_on_a_camera_and_its_pauses_grow(abreast, detector, rtsp_camera):
    start = time.monotonic()
    done = abreast("run", detector, rtsp_camera().url(), "--frames", 1, live_kit.EAGER, status=1)
    first, last = done.stderr.splitlines()
    assert first.endswith("trying again") and "gave up after 8 attempts" in last
    assert time.monotonic() - start > 0.75 * 0.1 * (1 / 16 + 1 / 8 + 1 / 4 + 1 / 2 + 3)


@pytest.mark.slow
def test_sixty_four_cameras_all_run_under_the_usual_limit_on_descriptors(follow, rtsp_camera):
    url = rtsp_camera().start(live_kit.footage(hz=5), transports="tcp").url()
    run = follow(*[url] * 64, "--rtsp-transport", "tcp", "--frames", 3, through=["prlimit", "--nofile=256:"])
    run.finish(None)
    assert [row["in"] for row in live_kit.accounts(run.stderr)] == [3] * 64
    assert {record["camera"] for record in run.records} == set(range(64))
