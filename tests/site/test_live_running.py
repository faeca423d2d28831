"""What live cameras take from the machine, and what becomes of their frames."""

import os
import re
import time
import urllib.request

import pytest

from cli import kit, live_kit


def holdings(run):
    """The least of a few looks, since an attempt to connect holds some of each while it lasts."""
    looks = []
    for _ in range(20):
        status = dict(re.findall(r"(\w+):\s+(\d+)", (run.proc / "status").read_text()))
        looks.append([int(status["VmRSS"]), len(os.listdir(run.proc / "fd")), int(status["Threads"])])
        time.sleep(0.005)
    return [min(column) for column in zip(*looks, strict=True)]


def metric(run, name):
    address = run.until(lambda: re.search(r"metrics are at (\S+)", run.stderr))[1]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as answer:
        page = answer.read().decode()
    assert "hunter2" not in page
    return sum(map(float, re.findall(rf"^abreast_{name}(?:{{.*}})? (\S+)$", page, re.MULTILINE)))


@pytest.mark.slow
def test_a_thousand_failed_connections_leave_nothing_behind(follow, rtsp_camera):
    url = rtsp_camera().url(login="admin:hunter2@")
    run = follow(url, kit.LIVE, "--metrics", 0, "--camera-retry-ms=1")
    run.until(lambda: metric(run, "faults_total") >= 200)
    before, faults = holdings(run), metric(run, "faults_total")
    run.until(lambda: metric(run, "faults_total") >= faults + 1000)
    memory_kb, descriptors, threads = (now - then for now, then in zip(holdings(run), before, strict=True))
    run.await_frames(1)
    run.finish()
    assert memory_kb < 1000 and descriptors < 8 and threads < 4
    assert [row["state"] for row in live_kit.accounts(run.stderr)] == ["down", "up"]
    assert len(run.said(0)) < 100


def test_cameras_that_are_silent_wake_no_thread(follow):
    def wakings():
        texts = [path.read_text() for path in run.proc.glob("task/*/status")]
        return sum(int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", text, re.MULTILINE)[1]) for text in texts)

    def is_quiet():
        before = wakings()
        time.sleep(0.5)
        return wakings() - before < 10

    run = follow(*[kit.LIVE.replace("100/1", "1/1000")] * 16, "--camera-timeout-ms=0")
    run.until(lambda: len(run.records) == 16)
    run.until(is_quiet)
    run.finish()


def test_the_pool_fits_the_cores_that_taskset_allows(follow):
    cores = sorted(os.sched_getaffinity(0))[:2]
    for allowed in (cores[:1], cores):
        run = follow(kit.LIVE, "--metrics", 0, through=["taskset", "-c", ",".join(map(str, allowed))])
        run.await_frames(0, 1)
        workers = metric(run, "threads")
        run.finish()
        # A quota may allow fewer still.
        assert 1 <= workers <= len(allowed)


def test_latency_counts_from_capture(abreast, detector):
    done = abreast("run", detector, f"{kit.LIVE} ! identity sleep-time=50000", "--frames", 2)
    assert min(record["latency_ms"]["queue"] for record in kit.lines(done)) >= 50


def test_a_deadline_marks_a_files_frames_and_drops_a_cameras(abreast, detector, video):
    done = abreast("run", detector, video, video, kit.LIVE, "--deadline-ms", "1e-6,0,1e-6", "--frames", 30)
    hurried, unhurried, live = live_kit.accounts(done.stderr)
    assert [record.get("late") for record in kit.lines(done, 0) + kit.lines(done, 1)] == [True] * 12 + [None] * 12
    assert (hurried["late"], unhurried["late"]) == (12, 0)
    assert live["in"] == 30 and live["deadline"] > 0 and live["late"] == live["results"]


def test_a_live_pipeline_that_is_told_to_end_is_not_started_again(abreast, detector):
    done = abreast("run", detector, kit.LIVE.replace("pattern", "num-buffers=4 pattern"))
    assert [(row["in"], row["faults"]) for row in live_kit.accounts(done.stderr)] == [(4, 0)]


def test_a_live_pipeline_that_fails_is_started_again(abreast, detector):
    done = abreast("run", detector, f"{kit.LIVE} ! identity error-after=4", "--frames", 8, live_kit.EAGER)
    assert [(row["in"], row["faults"]) for row in live_kit.accounts(done.stderr)] == [(8, 2)]
    assert done.stderr.count("trying again") == done.stderr.count("connected after") == 2


@pytest.mark.parametrize("source", ["/dev/video-absent", "gst:v4l2src device=/dev/video-absent"])
def test_a_device_that_is_absent_is_waited_for(abreast, detector, source):
    done = abreast("run", detector, source, live_kit.EAGER, "--camera-attempts=2", status=1)
    assert "No such file" in done.stderr and "gave up after 2 attempts" in done.stderr


def test_a_limit_that_is_no_number_is_wrong_usage(abreast, detector):
    done = abreast("run", detector, kit.LIVE, "--camera-timeout-ms=5s", status=2)
    assert "--camera-timeout-ms" in kit.complaint(done)


def test_a_run_whose_cameras_never_came_up_has_failed(follow):
    run = follow("/dev/video-absent")
    run.await_note(0, "trying again")
    run.finish(status=1)
    assert run.notes[-1] == "abreast: no camera gave a frame\n"
