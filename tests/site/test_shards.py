"""--sources and --shard."""

import hashlib
import json
import re
import signal
import subprocess
import urllib.request

import pytest

from cli import kit

CAMERAS = 12


@pytest.fixture
def pictures(tmp_path):
    """Camera k sees cell k."""
    return [str(kit.save_image(tmp_path / f"picture {k}.png", kit.red_cell(k))) for k in range(CAMERAS)]


@pytest.fixture
def listing(tmp_path, pictures):
    (tmp_path / "cameras.txt").write_text("\n".join(pictures))
    return tmp_path / "cameras.txt"


def owner(source, shards):
    """As the manual gives it."""
    return max(range(shards), key=lambda shard: hashlib.sha256(f"{shard} {source}".encode()).digest())


@pytest.mark.parametrize("start, end", [("", "\n"), ("\ufeff", "\r\n"), ("# Doors\r\r", " \t\r  ")])
def test_a_list_follows_the_command_line_however_it_was_saved(abreast, detector, pictures, tmp_path, start, end):
    (tmp_path / "list").write_bytes((start + end.join(pictures[1:]) + end).encode())
    lines = kit.lines(abreast("run", detector, pictures[0], "--sources", tmp_path / "list"))
    lines.sort(key=lambda line: line["camera"])
    assert [line["source"] for line in lines] == pictures
    assert kit.boxes(lines) == [[kit.cell_box(k)] for k in range(CAMERAS)]


@pytest.mark.parametrize("shards", [1, 3, CAMERAS + 1])
def test_each_camera_runs_in_one_shard_under_its_own_number(abreast, detector, pictures, listing, tmp_path, shards):
    for shard in range(shards):
        saved, wanted = tmp_path / f"saved{shard}", [k for k in range(CAMERAS) if owner(pictures[k], shards) == shard]
        deadlines = ",".join("0.001" if k % 2 else "0" for k in range(CAMERAS))
        trace = tmp_path / f"trace{shard}"
        options = "--save", saved, "--deadline-ms", deadlines, "--trace", trace
        done = abreast("run", detector, "--sources", listing, "--shard", f"{shard}/{shards}", *options)
        lines = sorted(kit.lines(done), key=lambda line: line["camera"])
        assert [(line["camera"], "late" in line) for line in lines] == [(k, k % 2 == 1) for k in wanted]
        assert kit.boxes(lines) == [[kit.cell_box(k)] for k in wanted]
        assert {path.name for path in saved.glob("*")} == {f"camera-{k}" for k in wanted}
        assert [int(row) for row in kit.summary(done.stderr) if row.isdigit()] == wanted
        assert set(map(int, re.findall(r'"camera (\d+): ', trace.read_text()))) == set(wanted)


@pytest.mark.parametrize("uri", ["user:{}@camera{}", "{}@camera{}", "recorder/live?token={}&channel={}"])
def test_a_new_password_moves_no_camera_and_is_not_shown(abreast, detector, tmp_path, uri):
    source = f'gst:videotestsrc num-buffers=1 name="http://{uri}"'
    (tmp_path / "list").write_text("\n".join(source.format("secret", k) for k in range(CAMERAS)))
    done = abreast("run", detector, "--sources", tmp_path / "list", "--shard", "0/2")
    wanted = {k for k in range(CAMERAS) if owner(source.format("***", k), 2) == 0}
    assert 0 < len(wanted) < CAMERAS
    assert {line["camera"] for line in kit.lines(done)} == wanted and "secret" not in done.stdout + done.stderr


@pytest.mark.parametrize("has_camera", [True, False])
def test_a_service_stays_up_with_or_without_cameras(binary, detector, pictures, has_camera):
    shard = owner(kit.LIVE, 2) ^ (not has_camera)
    other = next(f"none{k}" for k in range(99) if owner(f"none{k}", 2) != shard)
    command = [binary, "run", detector, other, kit.LIVE, "--shard", f"{shard}/2", "--metrics", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stderr.readline().split()[-1]
            if has_camera:
                assert json.loads(process.stdout.readline())["camera"] == 1
            else:
                assert "no source falls to shard" in process.stderr.readline()
            page = urllib.request.urlopen(url).read().decode()
            assert set(re.findall(r'camera="(\d+)"', page)) == ({"1"} if has_camera else set())
            assert re.search("^abreast_threads [1-9]", page, re.MULTILINE)
        finally:
            process.send_signal(signal.SIGTERM)
            process.communicate(timeout=60)
    assert process.returncode == 0


@pytest.mark.parametrize("shard", ["3/3", "0/0", "1", "1/2/3", "-1/2", "0.5/2", "0/5000", "a/b"])
def test_a_bad_shard_is_wrong_usage(abreast, shard):
    assert "I/N" in kit.complaint(abreast("run", "m.onnx", "v", f"--shard={shard}", status=2))


@pytest.mark.parametrize(
    "content, said",
    [(b"# None\n\n", "lists no source"), ("a\n".encode("utf-16"), "save it as UTF-8"), (b"a\n" * 100_001, "100000")],
    ids=["empty", "UTF-16", "long"],
)
def test_a_bad_list_is_refused(abreast, tmp_path, content, said):
    (tmp_path / "list").write_bytes(content)
    assert re.search(
        f"list: .*{said}", kit.complaint(abreast("run", "m.onnx", "--sources", tmp_path / "list", status=1))
    )


@pytest.mark.parametrize("path, said", [("/dev/zero", "16 MiB"), ("/", "directory"), ("absent", "No such file")])
def test_what_is_no_list_is_refused(abreast, path, said):
    assert said in kit.complaint(abreast("run", "m.onnx", "--sources", path, status=1))
