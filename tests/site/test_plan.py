"""`abreast plan`. Each case is built to be far from any threshold; test_diagnosis.c has the rules of the verdict."""

import json
import re
import shutil
import socket
import subprocess
from pathlib import Path
from statistics import median

import numpy as np
import pytest

from cli import kit, watching

ARRANGEMENTS = ["auto", "per-core", "all-cores", "batch"]
HOPELESS = ["--deadline-ms", 0.001]


def plan(abreast, *args):
    return json.loads(abreast("plan", *args, "--json").stdout)


def column(found, mode, name):
    return np.array([row[mode][name] for row in found["ticks"]])


def paste(binary, command, *more):
    """Runs the advised line in a shell."""
    script = f'abreast() {{ "$0" "$@"; }}; {command} {" ".join(more)}'
    done = subprocess.run(["sh", "-c", script, binary], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def heavy(tmp_path_factory):
    return watching.save_classifier(tmp_path_factory.mktemp("model") / "heavy.onnx", 64, layers=3)


def test_there_is_a_tick_for_each_count_arrangement_and_mode(abreast, detector, video):
    found = plan(abreast, detector, video, watching.source(32, hz=25), "--cameras", 7, "--frames", 14, "--threads", 3)
    assert [row["cameras"] for row in found["ticks"]] == [1, 2, 3, 4, 5, 6, 7]
    for mode in ["exact", "incremental"]:
        for name in ARRANGEMENTS:
            ticks = column(found, mode, name)
            assert 0 < ticks[2] < ticks[6]
        assert (column(found, mode, "p90") >= column(found, mode, "auto")).all()
    described = [(source["width"], source["fps"], source["frames"]) for source in found["sources"]]
    assert described == [(64, 10, 12), (32, 25, 14)]
    assert (found["fps"], found["deadline_ms"], found["threads"], found["check"]["cameras"]) == (25, 40, 3, 7)


@pytest.mark.slow
def test_each_arrangement_grows_in_its_own_way(abreast, heavy, image):
    """One frame gives one round, so that no median hides the arithmetic."""
    found = plan(abreast, heavy, image, "--fps", 1, "--frames", 1, "--cameras", 9, "--threads", 3)
    serial, spread = column(found, "exact", "all-cores"), column(found, "exact", "per-core")
    assert np.diff(serial) == pytest.approx([serial[1] - serial[0]] * 8, abs=0.003)
    a_round = spread[5] - spread[2]
    assert a_round > 0 and spread[3:] - spread[:-3] == pytest.approx([a_round] * 6, abs=0.003)
    assert column(found, "exact", "auto")[0] == column(found, "exact", "batch")[0] == serial[0]


@pytest.mark.slow
def test_the_cameras_that_fit_are_those_within_the_deadline(abreast, heavy):
    found = plan(abreast, heavy, watching.source(), "--fps", 0.01, "--deadline-ms", 150, "--frames", 1, "--threads", 1)
    ticks, fit = column(found, "exact", "p90"), found["fit"]["exact"]
    assert len(ticks) == fit + 2
    assert (ticks[:fit] <= 150).all() and (ticks[fit:] >= 150).all()


@pytest.mark.slow
def test_the_advised_command_measures_about_the_predicted_tick(abreast, binary, heavy):
    def agrees():
        found = plan(abreast, heavy, watching.source(), "--cameras", 16, "--frames", 3, "--threads", 1)
        lines = kit.lines(paste(binary, found["advice"]["command"], "--frames 3 --preload"))
        assert len(lines) == 48
        measured_ms = median(max(line["latency_ms"]["total"] for line in lines if line["frame"] == k) for k in range(3))
        return 1 / 6 < found["advice"]["tick_ms"] / measured_ms < 6

    # The load can change between the plan and the run, but not the same way every time.
    assert any(agrees() for _ in range(5))


def test_cameras_with_time_to_spare_are_run_exactly_and_that_is_healthy(abreast, detector, video):
    found = plan(abreast, detector, video, "--fps", 0.1, "--deadline-ms", 5000, "--cameras", 2, "--conf", 0.5)
    assert found["advice"]["command"] == (
        f"abreast run {detector} {video} {video} --trigger 0.1 --deadline-ms 5000 --conf=0.5"
    )
    assert found["advice"]["fits"] and not found["advice"]["incremental"] and not found["advice"]["command_altered"]
    verdict = found["verdict"]
    assert (verdict["kind"], verdict["starved_by"], verdict["healthy"]) == ("starved", "cameras", True)
    assert verdict["evidence"]["stages_ms"]["camera"] == pytest.approx(10000 - found["advice"]["tick_ms"], abs=0.01)


@pytest.mark.slow
def test_a_still_scene_that_does_not_fit_is_run_incrementally_at_the_rate_it_allows(abreast, heavy):
    found = plan(abreast, heavy, watching.source(), "--fps", 1e6, "--cameras", 2, "--frames", 10, "--threads", 1)
    advice = found["advice"]
    assert found["fit"] == {"exact": 0, "incremental": 0} and not advice["fits"]
    assert found["sources"][0]["work"] < 0.2 and found["sources"][0]["state_mb"] > 0
    rate = float(re.fullmatch(r".* --trigger (\S+) --incremental --threads=1", advice["command"])[1])
    assert 0.9 * advice["highest_fps"] <= rate <= advice["highest_fps"] + 0.001


def test_a_given_tolerance_is_planned_and_advised(abreast, detector, video):
    found = plan(abreast, detector, video, "--fps", 0.1, "--cameras", 1, "--incremental=0.5", "--lifetime", 4)
    assert found["tolerance"] == 0.5 and found["advice"]["incremental"]
    assert found["advice"]["command"].endswith("--trigger 0.1 --incremental=0.5 --lifetime=4")


@pytest.mark.slow
def test_cameras_whose_state_passes_the_limit_do_not_fit(abreast, heavy):
    options = ["--fps", 0.001, "--frames", 4, "--incremental", "--state-limit", 5]
    found = plan(abreast, heavy, watching.source(), "--cameras", 1, *options)
    fit, state_mb = found["fit"]["incremental"], found["sources"][0]["state_mb"]
    assert fit * (state_mb - 0.05) <= 5 < (fit + 1) * (state_mb + 0.05) and 0 < fit < found["fit"]["exact"]


def test_the_text_has_the_tables_the_answer_the_command_and_then_the_verdict(abreast, detector, video):
    text = abreast("plan", detector, video, "--cameras", 100, *HOPELESS).stdout
    for mode in ["Exact", "Incremental"]:
        headings, *rows = text.split(f"\n{mode}: ")[1].split("\n\n")[0].splitlines()[1:]
        assert headings.split()[1:5] == ARRANGEMENTS
        assert [(int(row.split()[0]), row.split()[-1]) for row in rows] == [
            (cameras, "no") for cameras in [1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64, 100]
        ]
    assert "serves no camera with exact results" in text and "100 cameras do not fit" in text
    assert "--deadline-ms" not in re.search(r"\n  abreast run .*", text)[0]
    assert text.split("\n\n")[-1].startswith("Verdict: ")


@pytest.mark.slow
@pytest.mark.parametrize("side, layers, kind", [(64, 6, "saturated"), (2048, 0, "copy-bound")], ids=str)
def test_the_verdict_says_why_a_tick_is_too_long(abreast, tmp_path, image, side, layers, kind):
    model = watching.save_classifier(tmp_path / "m.onnx", side, layers)
    found = plan(abreast, model, image, "--cameras", 4, "--fps", 1, "--frames", 3, "--threads", 1, *HOPELESS)
    verdict, facts = found["verdict"], found["verdict"]["evidence"]
    watching.assert_kind_if_busy(verdict, kind)
    assert not verdict["healthy"] and f"{found['check']['cameras']} image" in verdict["batches"]
    assert facts["fixed_ms"] > 0
    assert facts["fixed_ms"] + 4 * facts["per_image_ms"] == pytest.approx(found["advice"]["tick_ms"], abs=0.01)


@pytest.mark.slow
def test_decoding_that_takes_the_cores_keeps_cameras_from_fitting(abreast, tmp_path):
    model = watching.save_classifier(tmp_path / "empty.onnx", 4)
    camera = (
        "gst:videotestsrc pattern=snow ! video/x-raw,width=2560,height=1440 ! videoscale ! video/x-raw,width=4,height=4"
    )
    found = plan(abreast, model, camera, "--fps", 50, "--cameras", 256, "--frames", 11, "--threads", 1)
    decoding_ms, tick_ms = 256 * found["decode_ms"], found["advice"]["tick_ms"]
    assert found["verdict"]["starved_by"] == "decoding" or decoding_ms < 1.1 * tick_ms
    assert found["fit"]["exact"] <= 20 / found["decode_ms"] < 256


def test_an_image_needs_a_rate_and_has_no_incremental_plan(abreast, detector, image):
    assert "--fps" in kit.complaint(abreast("plan", detector, image, status=2))
    assert "4 frames" in kit.complaint(abreast("plan", detector, image, "--fps", 1, "--incremental", status=1))
    found = plan(abreast, detector, image, "--fps", 1, "--cameras", 2)
    assert found["fit"]["incremental"] is found["ticks"][0]["incremental"] is found["sources"][0]["work"] is None


def test_a_live_camera_is_sampled_and_advised_once_without_a_trigger(abreast, detector):
    found = plan(abreast, detector, kit.LIVE, "--frames", 5, "--cameras", 3)
    assert (found["fps"], found["sources"][0]["frames"]) == (100, 5)
    assert found["advice"]["command"].count("videotestsrc") == 1 and "--trigger" not in found["advice"]["command"]


def test_a_deadline_counts_from_a_live_frames_capture(abreast, detector):
    found = plan(abreast, detector, watching.delayed(2), "--frames", 3, "--fps", 0.1, "--deadline-ms", 1500)
    assert found["sources"][0]["age_ms"] > 1500 and found["fit"]["exact"] == 0
    assert not found["advice"]["fits"] and "--deadline-ms" not in found["advice"]["command"]
    assert found["verdict"]["starved_by"] == "source"


def test_the_text_says_where_the_rate_and_the_deadline_come_from(abreast, detector):
    text = " ".join(abreast("plan", detector, kit.LIVE, "--frames", 2, "--deadline-ms", 500).stdout.split())
    assert "The rate of 100 fps is the highest that a source states. The command cannot set it" in text
    assert "it has 10.0 ms, not the 500 of --deadline-ms" in text


def test_the_command_keeps_file_names_as_text(abreast, binary, detector, short_video, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["a'; touch hit; '$(touch hit) `touch hit` * é.avi", "-dash.avi"]
    for name in names:
        shutil.copy(short_video, name)
    found = json.loads(abreast("plan", "--json", "--cameras", 2, "--", detector, *names).stdout)
    assert [source["name"] for source in found["sources"]] == names
    assert len(kit.lines(paste(binary, found["advice"]["command"]))) == 6
    assert not Path("hit").exists()


@pytest.mark.parametrize("form", [[], ["--json"]], ids=["text", "json"])
def test_no_password_is_shown(abreast, detector, tmp_path, form):
    page = tmp_path / "plan.html"
    done = abreast("plan", detector, watching.AWKWARD, "--frames", 4, "--cameras", 2, "--report", page, *form)
    assert "hunter2" not in done.stdout + done.stderr + page.read_text()
    assert "//***@x" in done.stdout and ('"command_altered":true' if form else "put back the passwords") in done.stdout


def test_a_camera_that_is_down_fails_the_plan_by_name(abreast, detector, video):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"rtsp://me:hunter2@127.0.0.1:{unanswered.getsockname()[1]}/yard"
        done = abreast("plan", detector, video, url, status=1)
    assert f"camera 1, {url.replace('me:hunter2', '***')}: " in kit.complaint(done)
    assert "hunter2" not in done.stderr and done.stdout == ""


@pytest.mark.parametrize(
    "words, status, named",
    [
        (["absent.mp4"], 1, "camera 0, absent.mp4: No such file"),
        (["gst:videotestsrc num-buffers=0"], 1, "frame"),
        ([watching.source(512), "--preload-limit", 1], 1, "--preload-limit"),
        ([watching.source(), "--size", 32], 2, "--size"),
        (["v.mp4", "--cameras", 1025], 2, "from 1 to 1024"),
        (["v.mp4", "--deadline-ms", 0], 2, "--deadline-ms"),
        (["v.mp4", "--fps", 0], 2, "--fps"),
    ],
)
def test_bad_input_is_one_line_that_names_it(abreast, detector, words, status, named):
    done = abreast("plan", detector, *words, status=status)
    assert named in kit.complaint(done) and done.stdout == ""


def test_a_model_that_takes_no_frames_is_refused(abreast, tmp_path, video):
    assert "m.onnx: " in kit.complaint(abreast("plan", kit.save_identity(tmp_path / "m.onnx", [1, 8]), video, status=1))


def test_a_source_that_hangs_is_named_and_does_not_keep_the_plan_from_ending(abreast, detector, video):
    hanging = watching.source(then=" ! identity sleep-time=600000000")
    done = abreast("plan", detector, video, hanging, "--camera-timeout-ms", 1000, status=1, timeout=60)
    assert kit.complaint(done) == f"abreast: camera 1, {hanging}: it gave no frame in 2 s"
