"""An output replaces only what Abreast wrote, and only once there is something to write."""

import shutil

import numpy as np
import pytest
from media import card

from cli import kit

OUTPUTS = [("--save", f"out.{suffix}") for suffix in ["mp4", "mov", "mkv", "webm", "avi", "jpg", "png"]]
OUTPUTS += [("--trace", "trace.json"), ("--report", "report.html")]


def refusal(done, path):
    return f"will not overwrite {path}, " in kit.complaint(done) and done.stdout == ""


@pytest.mark.parametrize("option, name", OUTPUTS)
def test_an_output_replaces_only_its_own_kind(abreast, detector, video, short_video, tmp_path, option, name):
    path = tmp_path / name
    abreast("run", detector, video, option, path)
    first = path.read_bytes()
    abreast("run", tmp_path / "mistyped.onnx", video, option, path, status=1)
    abreast("run", detector, tmp_path / "mistyped.mp4", option, path, status=1)
    assert refusal(abreast("run", detector, path, option, path, status=2), path)
    assert refusal(
        abreast("run", detector, video, "--report" if option == "--trace" else "--trace", path, status=2), path
    )
    assert path.read_bytes() == first
    abreast("run", detector, short_video, option, path)
    assert path.read_bytes() != first


@pytest.mark.parametrize("option, name", OUTPUTS)
def test_a_file_of_the_users_own_is_refused(abreast, detector, video, tmp_path, option, name):
    path = tmp_path / name
    if option == "--save":  # Even an editor's copy of what Abreast wrote.
        abreast("run", detector, video, "--save", tmp_path / f"first{path.suffix}")
        card.ffmpeg("-i", tmp_path / f"first{path.suffix}", "-frames:v", 1, "-update", 1, path)
    else:
        path.write_text("[property]\n" if option == "--trace" else "<!DOCTYPE html>\n")
    before = path.read_bytes()
    assert refusal(abreast("run", detector, video, option, path, status=2), path) and path.read_bytes() == before


@pytest.mark.parametrize("form", ["{}", "file://{}", "gst:filesrc location={} ! queue"])
def test_no_shard_overwrites_the_source_of_another(abreast, detector, video, tmp_path, form):
    abreast("run", detector, video, "--save", tmp_path / "out-0.mp4")
    before, sources = (tmp_path / "out-0.mp4").read_bytes(), [video, form.format(tmp_path / "out-0.mp4")]
    for shards in range(2, 40):
        for shard in range(shards):
            ran = {
                line["camera"] for line in kit.lines(abreast("run", detector, *sources, f"--shard={shard}/{shards}"))
            }
            if ran == {0}:
                words = *sources, f"--shard={shard}/{shards}", "--save", tmp_path / "out.mp4"
                assert refusal(abreast("run", detector, *words, status=2), tmp_path / "out-0.mp4")
                assert (tmp_path / "out-0.mp4").read_bytes() == before
                return
    pytest.fail("the two sources always fall to one shard")


def test_two_images_never_share_an_output(abreast, detector, tmp_path):
    for name in ["a.bmp", "a.bmp.png"]:
        kit.save_image(tmp_path / "in" / name, kit.red_cell(1))
    assert "a.bmp.png" in kit.complaint(abreast("run", detector, tmp_path / "in", "--save", tmp_path / "out", status=2))


def test_infer_replaces_only_its_own_outputs_and_never_its_input(abreast, tmp_path):
    model = kit.save_identity(tmp_path / "model.onnx", [2], outputs=("first", "y"))
    np.save(tmp_path / "y.npy", np.ones(2, "f"))
    x = shutil.copy(tmp_path / "y.npy", tmp_path / "x.npy")
    assert refusal(abreast("infer", model, "-i", x, "-o", tmp_path, status=2), tmp_path / "y.npy")
    assert not (tmp_path / "first.npy").exists()
    out = tmp_path / "out"
    for _ in range(2):
        abreast("infer", model, "-i", x, "-o", out)
    assert refusal(abreast("infer", model, "-i", out / "y.npy", "-o", out, status=2), out / "y.npy")


def test_a_frames_tensor_does_not_replace_the_users(abreast, detector, image, tmp_path):
    (done,) = kit.lines(abreast("run", detector, image, "--outputs", tmp_path))
    np.save(path := done["outputs"][0]["file"], np.ones(1))
    assert refusal(abreast("run", detector, image, "--outputs", tmp_path, status=2), path)
    assert np.load(path).tolist() == [1]
