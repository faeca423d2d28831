"""Files that change under a model, on each back end."""

import contextlib
import json
import os
import shutil
import subprocess
import threading

import numpy as np
import onnx
import pytest
from server.model_kit import Client, build, node, reference
from server.serving import Server

BACKENDS = pytest.mark.parametrize("backend", ["native", "ort"])
CHANGES = {
    "renamed-over": ("says-0.9.onnx", lambda folder: (folder / "says-0.4.onnx").rename(folder / "says-0.9.onnx")),
    "copied-over": ("says-0.9.onnx", lambda folder: shutil.copy(folder / "says-0.4.onnx", folder / "says-0.9.onnx")),
    "emptied": ("says-0.9.onnx", lambda folder: (folder / "says-0.9.onnx").write_bytes(b"")),
    "weights-emptied": ("split.onnx", lambda folder: (folder / "split.onnx_data").write_bytes(b"")),
    "weights-zeroed": ("split.onnx", lambda folder: (folder / "split.onnx_data").write_bytes(bytes(7200))),
}


@pytest.fixture
def env(wheel, tmp_path):
    """Nothing may be left in the temporary folder."""
    (tmp_path / "tmp").mkdir()
    yield {"ABREAST_ONNXRUNTIME": str(wheel), "TMPDIR": str(tmp_path / "tmp")}
    assert not list((tmp_path / "tmp").iterdir())


@pytest.fixture
def scores_around(binary, case_files, env, tmp_path):
    """The scores of a run whose frames follow the change: a full pipe holds the run back until then."""

    def run(change, backend):
        folder, (model, act) = shutil.copytree(case_files / "files", tmp_path / "files"), CHANGES[change]
        source = "gst:videotestsrc num-buffers=400 ! video/x-raw,width=32,height=32"
        command = [binary, "run", folder / model, source, "--backend", backend]
        with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=4096, env=os.environ | env) as process:
            lines = [process.stdout.readline()]
            act(folder)
            lines += process.stdout.readlines()
        assert process.returncode == 0
        return [found["score"] for line in lines for found in json.loads(line)["objects"]]

    return run


@BACKENDS
@pytest.mark.parametrize("change", CHANGES)
def test_a_run_keeps_the_model_that_it_loaded(scores_around, backend, change):
    assert scores_around(change, backend) == [0.9] * 400


@BACKENDS
def test_a_server_keeps_the_weights_that_it_loaded(binary, env, tmp_path, backend):
    model = build([node("Mul", ["x", "k"], ["y"])], ("n", 9000), ("n", 9000), {"k": np.arange(9000, dtype="f")})
    folder = tmp_path / "models" / "m" / "1"
    (folder / "sub").mkdir(parents=True)
    onnx.save(onnx.load_from_string(model), folder / "model.onnx", save_as_external_data=True, location="sub/weights")
    with Server(binary, tmp_path / "models", "--backend", backend, env=env) as server:
        for name in ("model.onnx", "sub/weights"):
            (folder / name).write_bytes(b"")
        x = np.ones((3, 9000), "f")
        np.testing.assert_array_equal(Client(server).run("m", x).as_numpy("y"), reference(model, x))


@BACKENDS
def test_a_file_that_changes_during_loading_gives_one_model_or_an_error(binary, case_files, env, tmp_path, backend):
    contents = [(case_files / "files" / f"says-{score}.onnx").read_bytes() for score in (0.9, 0.4)]
    model, stop = tmp_path / "model.onnx", threading.Event()

    def rewrite():
        while not stop.wait(0.002):
            contents.reverse()
            model.write_bytes(contents[0])

    command = [binary, "run", model, case_files / "pictures" / "plain.png", "--backend", backend]
    with contextlib.ExitStack() as stack:
        (writer := threading.Thread(target=rewrite)).start()
        stack.callback(writer.join)
        stack.callback(stop.set)
        for _ in range(5):
            done = subprocess.run(command, capture_output=True, text=True, env=os.environ | env)
            if done.returncode:
                assert done.returncode == 1 and done.stderr.count("\n") == 1 and "model.onnx" in done.stderr
            else:
                assert [found["score"] for found in json.loads(done.stdout)["objects"]] in ([0.9], [0.4])
