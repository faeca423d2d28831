"""Shared memory: the system's, and CUDA's against the fake driver."""

import base64
import os
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest
import tritonclient.grpc as grpcclient
import tritonclient.http as httpclient
from tritonclient.utils import InferenceServerException

from bench.tools.onnx_builder import Builder

ROOT = Path(__file__).resolve().parents[2]
ALLOW = "--allow-client-shm=true"
X = np.random.default_rng(0).standard_normal((4, 16384), np.float32)
BYTES = X.nbytes

both_protocols = pytest.mark.parametrize("protocol", [httpclient, grpcclient], ids=["http", "grpc"])


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, g = tmp_path_factory.mktemp("regions"), Builder()
    g.output(g.node("Relu", g.input("x", X.shape), to_name="y"), X.shape)
    (folder / "relu" / "1").mkdir(parents=True)
    g.save(folder / "relu" / "1" / "model.onnx")
    return folder


@pytest.fixture(scope="module")
def server(serve_module, models):
    return serve_module(models, ALLOW)


@pytest.fixture
def memory(server):
    """Three bytes, the input, and room for the output."""
    with tempfile.NamedTemporaryFile(dir="/dev/shm", prefix="abreast-test-", buffering=0) as file:
        file.write(b"pad" + X.tobytes() + bytes(BYTES))
        file.key = "/" + Path(file.name).name
        yield file
    connect(server).unregister_system_shared_memory()


def connect(server, protocol=httpclient):
    return protocol.InferenceServerClient(server.http if protocol is httpclient else server.grpc)


def infer(client, protocol=httpclient, source=(BYTES, 0), target=(BYTES, BYTES)):
    """Each range is a size and an offset."""
    x, y = protocol.InferInput("x", X.shape, "FP32"), protocol.InferRequestedOutput("y")
    x.set_shared_memory("r", *source)
    y.set_shared_memory("r", *target)
    client.infer("relu", [x], outputs=[y])


def written(memory):
    return np.frombuffer(os.pread(memory.fileno(), BYTES, 3 + BYTES), np.float32).reshape(X.shape)


def refusal(call, *arguments, **options):
    with pytest.raises(InferenceServerException) as refused:
        call(*arguments, **options)
    return f"{refused.value.status()} {refused.value.message()}"


def test_shared_memory_is_off_unless_asked_for(serve, models, memory):
    client = connect(serve(models))
    assert "501 " in refusal(client.register_system_shared_memory, "r", memory.key, BYTES)
    assert "--allow-client-shm" in refusal(client.register_cuda_shared_memory, "r", base64.b64encode(bytes(64)), 0, 1)
    assert "501 " in refusal(infer, client)


@both_protocols
def test_tensors_come_from_and_go_to_a_region(server, memory, protocol):
    client = connect(server, protocol)
    client.register_system_shared_memory("r", memory.key, 2 * BYTES, offset=3)
    infer(client, protocol)
    np.testing.assert_array_equal(written(memory), np.maximum(X, 0))
    status = connect(server).get_system_shared_memory_status()
    assert status == [{"name": "r", "key": memory.key, "offset": 3, "byte_size": 2 * BYTES}]
    assert "already" in refusal(client.register_system_shared_memory, "r", memory.key, 1)
    client.unregister_cuda_shared_memory()
    infer(client, protocol)
    client.unregister_system_shared_memory("r")
    client.unregister_system_shared_memory("r")
    assert "Unable to find" in refusal(infer, client, protocol)
    assert "Unable to find" in refusal(client.get_system_shared_memory_status, "r")


@pytest.mark.parametrize(
    ("size", "offset"),
    [(2 * BYTES + 4, 0), (1, 2 * BYTES + 3), (2**63 - 1, 2**63 - 1), (2**64 - 1, 2), (2, 2**64 - 1), (0, 0)],
)
@both_protocols
def test_a_region_must_lie_within_its_memory(server, memory, protocol, size, offset):
    said = refusal(connect(server, protocol).register_system_shared_memory, "r", memory.key, size, offset)
    assert said.startswith(("400", "StatusCode.INVALID_ARGUMENT"))
    assert connect(server).get_system_shared_memory_status() == []


def test_a_key_must_name_shared_memory(server, memory):
    register = connect(server).register_system_shared_memory
    assert "No such file" in refusal(register, "r", memory.key + "-absent", 1)
    assert "'key' must be" in refusal(register, "r", "/../shm" + memory.key, 1)
    os.symlink(memory.name, link := memory.name + "-link")
    try:
        assert "Unable to open" in refusal(register, "r", memory.key + "-link", 1)
    finally:
        os.remove(link)


@pytest.mark.parametrize("bad", [(BYTES, BYTES + 1), (BYTES, 2**63 - 1), (BYTES, -BYTES), (-1, 1), (BYTES - 4, 0)])
@pytest.mark.parametrize("end", ["source", "target"])
@both_protocols
def test_a_range_must_lie_within_its_region_and_hold_its_tensor(server, memory, protocol, end, bad):
    client = connect(server, protocol)
    client.register_system_shared_memory("r", memory.key, 2 * BYTES, offset=3)
    assert refusal(infer, client, protocol, **{end: bad}).startswith(("400", "StatusCode.INVALID_ARGUMENT"))
    assert not written(memory).any()


@pytest.mark.parametrize("left", [0, BYTES, BYTES + 8])
def test_memory_that_has_shrunk_is_an_error(server, memory, left):
    client = connect(server)
    client.register_system_shared_memory("r", memory.key, 2 * BYTES, offset=3)
    memory.truncate(left)
    assert f"has only {left}" in refusal(infer, client)
    assert os.path.getsize(memory.name) == left


def test_memory_may_shrink_and_be_unregistered_during_a_request(server, memory):
    client, stop = connect(server), threading.Event()

    def meddle():
        other = connect(server, grpcclient)
        while not stop.is_set():
            other.register_system_shared_memory("r", memory.key, 2 * BYTES)
            for _ in range(50):
                memory.truncate(0)
                memory.truncate(2 * BYTES)
                stop.wait(0.0001)
            other.unregister_system_shared_memory("r")

    (meddler := threading.Thread(target=meddle)).start()
    try:
        for _ in range(300):
            try:
                infer(client)
            except InferenceServerException as refused:
                assert "shared memory region" in refused.message()
    finally:
        stop.set()
        meddler.join()
    assert client.is_model_ready("relu")


@both_protocols
def test_tensors_come_from_and_go_to_a_fake_cuda_region(serve, models, memory, cuda, protocol):
    """The fake's handle is a file's path. At exit it fails a process that leaked or misused anything."""
    server = serve(models, ALLOW, env=cuda | {"FAKE_CUDA_DEVICES": "2"})
    client, handle = connect(server, protocol), base64.b64encode(memory.name.encode().ljust(64, b"\0"))
    register = client.register_cuda_shared_memory
    assert "past the allocation" in refusal(register, "r", handle, 1, 2 * BYTES + 4)
    assert "CUDA_ERROR_INVALID_DEVICE" in refusal(register, "r", handle, 2, 1)
    assert "cuIpcOpenMemHandle" in refusal(register, "r", base64.b64encode(bytes(64)), 0, 1)
    assert "64 bytes" in refusal(register, "r", base64.b64encode(b"short"), 0, 1)
    register("r", handle, 1, 2 * BYTES + 3)
    assert "already" in refusal(client.register_system_shared_memory, "r", memory.key, 1)
    assert connect(server).get_cuda_shared_memory_status() == [
        {"name": "r", "device_id": 1, "byte_size": 2 * BYTES + 3}
    ]
    infer(client, protocol, (BYTES, 3), (BYTES, BYTES + 3))
    np.testing.assert_array_equal(written(memory), np.maximum(X, 0))
    assert "Invalid offset" in refusal(infer, client, protocol, (BYTES, BYTES + 4))
    client.unregister_cuda_shared_memory("r")
    register("left for the exit", handle, 0, 1)
    server.stop()
