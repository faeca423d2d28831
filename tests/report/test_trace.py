"""--trace: a file in the Trace Event Format, with tracks for each camera and worker."""

import itertools
import json
import os
import subprocess
from collections import Counter, defaultdict

import pytest
from report import perfetto_engine

from cli import kit, watching

STAGES = ["queue", "pre", "infer", "post"]
FIELDS = {"M": set(), "X": {"ts", "dur"}, "i": {"ts", "s"}}


def read_tracks(text):
    """Checks what the format demands, and returns the events in order of time, by process and thread name."""
    processes, threads, tracks = {}, {}, defaultdict(list)
    for event in json.loads(text):
        assert set(event) == {"ph", "name", "pid", "tid", "args"} | FIELDS[event["ph"]]
        if event["ph"] != "M":
            assert event["ts"] >= 0 and event.get("dur", 0) >= 0
            process, name = threads[event["tid"]]
            assert process == event["pid"]
            tracks[processes[process].partition(":")[0], name].append(event)
        elif event["name"] == "process_name":
            processes[event["pid"]] = event["args"]["name"]
        elif event["name"] != "process_labels":
            assert event["name"] == "thread_name" and event["tid"] not in threads
            threads[event["tid"]] = event["pid"], event["args"]["name"]
    for events in tracks.values():
        events.sort(key=lambda event: (event["ts"], event.get("dur", 0) > 0))
        assert all(a["ts"] + a.get("dur", 0) <= b["ts"] for a, b in itertools.pairwise(events)), "slices overlap"
    return tracks


def events_of(tracks, process, thread):
    """From every lane of that track."""
    return [
        e for (owner, name), events in tracks.items() if owner == process and name.startswith(thread) for e in events
    ]


@pytest.fixture
def traced(abreast, tmp_path):
    def run(*arguments, status=0):
        done = abreast("run", *arguments, "--trace", tmp_path / "trace.json", status=status)
        return done, read_tracks((tmp_path / "trace.json").read_text())

    return run


def test_each_camera_shows_every_frames_stages_as_its_line_gives_them(traced, detector, video, short_video):
    done, tracks = traced(detector, video, short_video, "--threads", 8)
    for camera in range(2):
        records, stages = kit.lines(done, camera), events_of(tracks, f"camera {camera}", "frames")
        want = {(r["frame"], stage): 1000 * r["latency_ms"][stage] for r in records for stage in STAGES}
        assert len(stages) == len(want) > 0
        assert {(e["args"]["frame"], e["name"]): e["dur"] for e in stages} == pytest.approx(want, abs=2)
        for track in ["source", "output"]:
            shown = sorted(event["args"]["frame"] for event in events_of(tracks, f"camera {camera}", track))
            assert shown == [record["frame"] for record in records]


def test_a_worker_shows_whose_frame_it_ran_and_when(traced, detector, video, short_video):
    done, tracks = traced(detector, video, short_video, "--threads", 2, "--arrangement", "per-core")
    assert {name for owner, name in tracks if owner == "engine"} <= {"worker 0", "worker 1"}
    spans = {event["name"]: event for event in events_of(tracks, "engine", "worker")}
    assert len(spans) == len(kit.lines(done)) == 15
    for camera in range(2):
        for stage in (event for event in events_of(tracks, f"camera {camera}", "frames") if event["name"] == "infer"):
            span = spans[f"camera {camera}, frame {stage['args']['frame']}"]
            assert span["ts"] <= stage["ts"] and stage["ts"] + stage["dur"] <= span["ts"] + span["dur"]


def test_a_tick_lasts_as_long_as_its_slowest_camera(traced, detector, video):
    done, tracks = traced(detector, video, video, "--trigger", 500)
    slowest = [1000 * max(r["latency_ms"]["total"] for r in kit.lines(done) if r["frame"] == k) for k in range(12)]
    assert [event["dur"] for event in tracks["engine", "ticks"]] == pytest.approx(slowest, abs=2)


def test_each_dropped_frame_is_marked(traced, tmp_path):
    model = watching.save_classifier(tmp_path / "slow.onnx", 64, layers=6)
    done, tracks = traced(model, watching.source(hz=100000, live=True), "--frames", 100)
    marks = Counter(event["name"] for event in tracks["camera 0", "events"])
    assert marks == {"connected": 1, "drop": 100 - len(kit.lines(done))}


def test_a_cameras_name_is_its_source_without_the_password(traced, detector, tmp_path):
    traced(detector, watching.AWKWARD, "--frames", 1)
    names = [event["args"].get("name") for event in json.loads((tmp_path / "trace.json").read_text())]
    assert f"camera 0: {watching.AWKWARD.replace('me:hunter2', '***')}" in names


@pytest.mark.slow
def test_perfetto_finds_every_event_on_its_track_even_if_the_run_was_killed(binary, detector, video, tmp_path):
    path = tmp_path / "trace.json"
    with watching.running(binary, detector, video, watching.AWKWARD, kit.LIVE, "--trace", path):
        watching.eventually(lambda: path.exists() and "camera 2, frame" in path.read_text())
    whole_events = "".join(path.read_text().splitlines(keepends=True)[:600]).rpartition(",\n")[0]
    path.write_text(whole_events + ',\n{"ph":"X","na')
    with perfetto_engine.Perfetto() as perfetto:
        complaints, names, slices = perfetto.query(
            path,
            "select name from stats where severity != 'info' and value > 0",
            "select name from process",
            """select process.name as owner, thread.name as track, slice.name, ts, dur from slice
               join thread_track on track_id = thread_track.id join thread using (utid) join process using (upid)""",
        )
    assert complaints == []
    assert (f"camera 1: {watching.AWKWARD.replace('me:hunter2', '***')}",) in names
    want = [
        (*track, event["name"], 1000 * event["ts"], 1000 * event.get("dur", 0))
        for track, events in read_tracks(whole_events + "]").items()
        for event in events
    ]
    assert sorted((owner.partition(":")[0], *rest) for owner, *rest in slices) == sorted(want)
    assert {"frames", "source", "output"} < {track for _, track, *_ in want}


@pytest.mark.slow
def test_a_stalled_disk_holds_up_no_frame_and_the_gap_is_counted(binary, detector, tmp_path):
    frames, output = 10000, tmp_path / "lines"
    os.mkfifo(path := tmp_path / "trace")
    arguments = detector, watching.source(), "--frames", frames, "--trace", path
    with output.open("w") as lines, watching.running(binary, *arguments, stdout=lines) as run, path.open() as trace:
        watching.eventually(lambda: output.read_bytes().count(b"\n") == frames)
        tracks, notes = read_tracks(trace.read()), run.stderr.read()
    missing = sum(event["args"]["events"] for event in tracks["engine", "gaps"])
    assert f"the trace lacks {missing} events" in notes
    assert 0 < frames - len(events_of(tracks, "camera 0", "output")) <= missing


def test_a_trace_that_cannot_be_written_fails_before_the_run(abreast, detector, video, tmp_path):
    done = abreast("run", detector, video, "--trace", tmp_path / "absent" / "trace.json", status=1)
    assert "trace.json: No such file" in kit.complaint(done) and done.stdout == ""


def test_a_trace_that_breaks_off_fails_the_run_but_loses_no_result(binary, detector, video, tmp_path):
    command = ["prlimit", "--fsize=1000", "env", "--ignore-signal=XFSZ", binary, "run", detector, video]
    done = subprocess.run([*command, "--trace", tmp_path / "trace.json"], capture_output=True, text=True)
    assert (done.returncode, len(kit.lines(done))) == (1, 12)
    assert "File too large" in done.stderr


def test_a_trace_replaces_only_a_trace(abreast, traced, detector, video, image):
    before = image.read_bytes()
    assert "will not overwrite" in kit.complaint(abreast("run", detector, "--trace", image, video, status=2))
    assert image.read_bytes() == before
    assert [len(traced(detector, source)[1]["camera 0", "output"]) for source in (video, image)] == [12, 1]
