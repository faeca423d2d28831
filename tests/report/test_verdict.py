"""The verdict that ends a run, and the page that shows it. test_diagnosis.c has its rules; the runs here are
far from any threshold, and show that the evidence is what happened."""

import fcntl
import itertools
import json
import os
import re
import subprocess
import time

import pytest

from cli import browser, kit, watching


def verdict(notes):
    return " ".join(notes[notes.index("Verdict: ") :].split()[1:])


def figure(pattern, notes):
    return float(re.search(pattern.replace("#", r"([\d.]+)"), verdict(notes))[1])


def assert_kind_if_busy(notes, kind):
    """Other programs can leave the cores idle, which rightly changes the verdict."""
    assert verdict(notes).startswith(kind) or figure("busy #%", notes) <= 80


def assert_stages_are_those_of_the_lines(done):
    times = [line["latency_ms"] for line in kit.lines(done)]
    for stage, words in [("queue", "in the queue"), ("pre", "in preparation"), ("infer", "in the model")]:
        mean_ms = sum(time[stage] for time in times) / len(times)
        assert figure(f"# ms {words}", done.stderr) == pytest.approx(mean_ms, abs=0.06)


@pytest.fixture(scope="module")
def heavy(tmp_path_factory):
    return watching.save_classifier(tmp_path_factory.mktemp("model") / "heavy.onnx", 64, layers=6)


@pytest.mark.parametrize("options", [[], ["--trigger", 1000]], ids=["free", "triggered"])
def test_a_slow_decoder_starves_the_cores(abreast, detector, options):
    done = abreast("run", detector, watching.source(then=" ! identity sleep-time=300000"), "--frames", 3, *options)
    assert verdict(done.stderr).startswith("Starved by decoding")
    assert figure("# ms decoding", done.stderr) > 50


def test_slow_cameras_starve_the_cores_and_that_is_healthy(abreast, detector):
    done = abreast("run", detector, watching.source(hz=1, live=True), "--frames", 2)
    assert verdict(done.stderr).startswith("Starved by the cameras, which is healthy")
    assert figure("# ms waiting for its camera", done.stderr) > 100


def test_a_deadline_that_nothing_meets_is_not_blamed_on_the_cameras(abreast, detector, video):
    done = abreast("run", detector, watching.source(hz=5, live=True), "--frames", 4, "--deadline-ms", 1e-6)
    assert re.match(r"Starved by the deadline: [1-4] of 4 frames", verdict(done.stderr))
    done = abreast("run", detector, video, "--frames", 2, "--trigger", 2, "--deadline-ms", 1e-6)
    assert verdict(done.stderr).startswith("Starved by the cameras, yet 2 of 2 frames ended after their deadline")


def test_idle_cores_are_not_healthy_if_a_camera_has_failed(abreast, detector, video, tmp_path):
    done = abreast("run", detector, video, tmp_path / "absent.mp4", "--frames", 2, "--trigger", 2, status=1)
    assert verdict(done.stderr).startswith("Starved by the cameras, and 1 camera had faults")


@pytest.mark.slow
def test_the_decoders_cpu_time_is_told_from_the_workers(binary, detector):
    camera = watching.source(1024, then=" ! jpegenc ! jpegdec ! videoscale ! video/x-raw,width=64,height=64")
    core = min(os.sched_getaffinity(0))
    command = ["taskset", "-c", core, binary, "run", detector, camera, camera, "--frames", 20]
    notes = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stderr
    assert figure("Decoding took #%", notes) > 50


@pytest.mark.slow
def test_frames_that_arrive_too_old_for_their_deadline_are_blamed_on_their_source(abreast, detector):
    notes = abreast("run", detector, watching.delayed(1), "--frames", 8, "--deadline-ms", 700).stderr
    assert verdict(notes).startswith("Starved by the source") and "too old for a deadline of 700.0 ms" in verdict(notes)
    assert figure("arrive # ms after", notes) > 700


@pytest.mark.slow
def test_a_slow_reader_starves_the_cores(binary, detector):
    options = "--frames", 20, "--preload", "--threads", 1
    reader, writer = os.pipe()
    size = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1)
    os.write(writer, bytes(size))
    with watching.running(binary, detector, "gst:videotestsrc", *options, stdout=writer) as run, open(reader) as lines:
        os.close(writer)
        while lines.buffer.read1(size):
            time.sleep(0.2)
        assert verdict(run.stderr.read()).startswith("Starved by the output")


@pytest.mark.slow
def test_a_model_that_only_takes_a_large_input_is_copy_bound(abreast, tmp_path):
    model = watching.save_classifier(tmp_path / "wide.onnx", 2048)
    done = abreast("run", model, *[watching.source()] * 3, "--frames", 4, "--preload", "--threads", 1)
    assert_stages_are_those_of_the_lines(done)
    assert_kind_if_busy(done.stderr, "Copy-bound")


@pytest.mark.slow
def test_a_heavy_model_saturates_the_cores_and_the_evidence_is_that_of_the_lines(abreast, heavy):
    done = abreast("run", heavy, *[watching.source()] * 4, "--frames", 4, "--threads", 1, "--arrangement", "per-core")
    assert_kind_if_busy(done.stderr, "Saturated")
    assert_stages_are_those_of_the_lines(done)
    assert "Batches held 1 of a possible 4" in verdict(done.stderr)


@pytest.mark.slow
def test_overloaded_cameras_drops_are_given_and_their_queue_is_that_of_the_lines(abreast, heavy):
    done = abreast("run", heavy, *[watching.source(hz=5000, live=True)] * 3, "--frames", 150, "--threads", 1)
    assert f"{450 - len(kit.lines(done))} of 450 frames" in verdict(done.stderr)
    assert_stages_are_those_of_the_lines(done)


@pytest.mark.slow
def test_batches_are_counted_and_waiting_for_the_rest_of_one_is_not_work(abreast, heavy, tmp_path):
    trace = tmp_path / "trace.json"
    options = "--frames", 3, "--threads", 1, "--trigger", 1000, "--preload", "--arrangement", "batch", "--trace", trace
    done = abreast("run", heavy, *[watching.source()] * 6, *options)
    assert_kind_if_busy(done.stderr, "Saturated")
    assert_stages_are_those_of_the_lines(done)
    sizes = [event["args"]["batch"] for event in json.loads(trace.read_text()) if event["name"] == "infer"]
    assert max(sizes) > 1
    assert figure("Batches held # of a possible 6", done.stderr) == pytest.approx(sum(sizes) / 18, abs=0.051)


def test_the_pauses_of_verifying_are_those_of_its_dense_runs(abreast, heavy, tmp_path):
    trace = tmp_path / "trace.json"
    options = "--frames", 5, "--threads", 1, "--incremental", "--verify=1", "--trace", trace
    notes = abreast("run", heavy, watching.source(), *options).stderr
    infers = sorted((e["ts"], e["ts"] + e["dur"]) for e in json.loads(trace.read_text()) if e["name"] == "infer")
    between_ms = sum(later[0] - earlier[1] for earlier, later in itertools.pairwise(infers[1:])) / 1000
    assert 1 < figure("# ms for which --verify paused", notes) <= between_ms + 0.1


@pytest.fixture(scope="module")
def chromium():
    with browser.Browser() as started:
        yield started


@pytest.mark.slow
def test_a_report_shows_the_verdict_and_the_plots(abreast, chromium, detector, video, tmp_path):
    path = tmp_path / "run.html"
    done = abreast("run", detector, video, watching.AWKWARD, "--frames", 12, "--trigger", 100, "--report", path)
    page = chromium.open(path)
    page.assert_sound()
    assert page.verdict.split() == verdict(done.stderr).split()
    titles = [plot["title"] for plot in page.plots]
    assert titles == ["Latency over time", "A frame's mean time in each stage", "Ticks over time"]
    assert watching.AWKWARD.replace("me:hunter2", "***") in page.text and "hunter2" not in path.read_text()


@pytest.mark.slow
def test_a_report_counts_and_plots_the_drops(abreast, chromium, heavy, tmp_path):
    done = abreast(
        "run", heavy, watching.source(hz=5000, live=True), "--frames", 150, "--report", tmp_path / "run.html"
    )
    page, results = chromium.open(tmp_path / "run.html"), len(kit.lines(done))
    page.assert_sound()
    assert f"\n0\t150\t{results}\t{150 - results}\t" in page.text
    assert "Drops over time" in [plot["title"] for plot in page.plots]


def test_a_run_with_no_frame_has_no_verdict_but_still_a_report(abreast, detector, tmp_path):
    done = abreast("run", detector, tmp_path / "absent.mp4", "--report", tmp_path / "run.html", status=1)
    assert "Verdict" not in done.stderr and "absent.mp4" in (tmp_path / "run.html").read_text()


def test_a_report_that_cannot_be_written_fails_before_the_run(abreast, detector, video, tmp_path):
    done = abreast("run", detector, video, "--report", tmp_path / "absent" / "run.html", status=1)
    assert "No such file" in kit.complaint(done) and done.stdout == ""
