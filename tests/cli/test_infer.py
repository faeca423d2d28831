"""`abreast infer` and its .npy files."""

import io

import numpy as np
import pytest
from onnx import helper

from cli import kit

ARRAY = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def npy_with_shape(shape):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return stream.getvalue()


@pytest.fixture
def infer(abreast, tmp_path):
    """Runs the bytes of a file through an identity made for `like`."""

    def run(content, like=ARRAY, outputs=("y",), status=0):
        element = helper.np_dtype_to_tensor_dtype(like.dtype)
        model = kit.save_identity(tmp_path / "m.onnx", like.shape, outputs, element)
        (tmp_path / "x=1.npy").write_bytes(content)
        return abreast("infer", model, "-i", tmp_path / "x=1.npy", "-o", tmp_path / "new" / "out", status=status)

    return run


def assert_written(tmp_path, array, name="y"):
    np.testing.assert_array_equal(np.load(tmp_path / "new" / "out" / f"{name}.npy"), array, strict=True)


@pytest.mark.parametrize("code", ["f2", "f4", "f8", "u1", "u2", "i1", "i2", "i4", "i8", "?"])
def test_every_type_comes_back_as_it_went_in(infer, tmp_path, code):
    array = ARRAY.astype(code)
    infer(npy(array), like=array)
    assert_written(tmp_path, array)


@pytest.mark.parametrize("shape", [(), (5,), (2, 0, 3)])
def test_scalars_vectors_and_empty_tensors_keep_their_shape(infer, tmp_path, shape):
    array = np.full(shape, 7, np.float32)
    infer(npy(array), like=array)
    assert_written(tmp_path, array)


@pytest.mark.parametrize(
    "content",
    [npy(ARRAY, (2, 0)), npy(ARRAY, (3, 0)), npy(np.asfortranarray(ARRAY)), npy(ARRAY.astype(">f4"))],
    ids=["version 2", "version 3", "Fortran order", "big-endian"],
)
def test_every_form_of_the_file_reads_alike(infer, tmp_path, content):
    infer(content)
    assert_written(tmp_path, ARRAY)


BAD_FILES = {
    "not a .npy file": b"1,2,3\n4,5,6\n",
    "version 9": b"\x93NUMPY\x09\x00" + npy(ARRAY)[8:],
    "in its header": npy(ARRAY)[:40],
    "after 92 of 96 bytes": npy(ARRAY)[:-4],
    "<c8": npy(ARRAY.astype(np.complex64)),
    "plain array": npy(np.zeros(2, [("a", "f4")])),
    "dimensions": npy(np.zeros([1] * 9, np.float32)),
    "too large": npy_with_shape((2**62, 4)),
    "impossible": npy_with_shape((-1, 4)),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_one_line_that_names_it(infer, cause):
    assert cause in kit.complaint(infer(BAD_FILES[cause], status=1)).split("x=1.npy: ")[1]


@pytest.mark.parametrize("array", [ARRAY[:1], ARRAY.astype(np.int64)], ids=["shape", "type"])
def test_a_tensor_that_does_not_fit_names_the_input(infer, array):
    assert "'x'" in kit.complaint(infer(npy(array), status=1))


def test_output_names_stay_inside_the_folder_and_apart(infer, tmp_path):
    files = {"../up": "..%2Fup", "/a/b": "%2Fa%2Fb", "%2Fa%2Fb": "%252Fa%252Fb", "..": "..", "out:0": "out:0"}
    infer(npy(ARRAY), outputs=list(files))
    for name in files.values():
        assert_written(tmp_path, ARRAY, name)
    assert len(list((tmp_path / "new").rglob("*.npy"))) == len(files)


@pytest.fixture
def subtract(abreast, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    node = helper.make_node("Sub", ["a", "a=b"], ["y"])
    kit.save_model("m.onnx", [node], {"a": [1], "a=b": [1]}, {"y": [1]})
    for number in [5, 3]:
        np.save(f"{number}.npy", np.array([number], np.float32))
    return lambda *inputs, status=0: abreast("infer", "m.onnx", *inputs, "-o", "out", status=status)


def test_inputs_are_matched_by_name(subtract):
    subtract("-i", "a=b=3.npy", "--input", "a=5.npy")
    assert np.load("out/y.npy") == [2]


@pytest.mark.parametrize(
    "inputs, cause",
    [
        ("-i a=5.npy", "'a=b' is missing"),
        ("-i a=5.npy -i a=3.npy", "twice"),
        ("-i c=5.npy", "('a', 'a=b')"),
        ("-i 5.npy -i 3.npy", "('a', 'a=b')"),
    ],
)
def test_wrong_names_are_wrong_usage(subtract, inputs, cause):
    assert cause in kit.complaint(subtract(*inputs.split(), status=2))
