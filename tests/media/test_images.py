"""A picture is the same in every format, and in every front."""

import numpy as np
import PIL.Image
import pytest
from media import card
from server.model_kit import Client, put
from tritonclient.utils import InferenceServerException

from bench.tools import binding
from cli import kit

CASES = (
    "plain.png plain.jpg exif-6.png exif-6.tif exif-6.jpg tiled.tif gap.bmp big.tif lossless.webp cmyk.jpg padded.jpg"
)
FORMATS = {"jpg": {"quality": 100, "subsampling": 0}, "png": {}, "tif": {}, "webp": {"lossless": True}}
# How the upright picture is stored under each orientation, by the table of TIFF 6.0.
STORED = {
    2: lambda it: it[:, ::-1],
    3: lambda it: it[::-1, ::-1],
    4: lambda it: it[::-1],
    5: lambda it: it.swapaxes(0, 1),
    6: lambda it: it.swapaxes(0, 1)[::-1],
    7: lambda it: it.swapaxes(0, 1)[::-1, ::-1],
    8: lambda it: it.swapaxes(0, 1)[:, ::-1],
}


@pytest.fixture(scope="module")
def pictures(case_files, tmp_path_factory):
    folder, upright = tmp_path_factory.mktemp("cards"), PIL.Image.open(case_files / "pictures/plain.png").convert("RGB")
    for orientation, store in STORED.items():
        exif = PIL.Image.Exif()
        exif[0x112] = orientation
        for suffix, options in FORMATS.items():
            stored = PIL.Image.fromarray(store(np.asarray(upright)))
            stored.save(folder / f"{orientation}.{suffix}", exif=exif, **options)
    upright.convert("CMYK").save(folder / "cmyk.tif", compression="tiff_lzw")
    upright.quantize().save(folder / "palette.png", transparency=0)
    upright.save(folder / "animated.webp", save_all=True, append_images=[upright.rotate(180)], lossless=True)
    upright.save(folder / "plain.ppm")
    return [case_files / "pictures" / name for name in CASES.split()] + sorted(folder.iterdir())


@pytest.fixture(scope="module")
def broken(case_files, tmp_path_factory):
    """A JPEG's padding draws a harmless warning, which must not hide a worse one."""
    folder, padded = tmp_path_factory.mktemp("broken"), (case_files / "pictures/padded.jpg").read_bytes()
    last_restart = max(padded.rfind(bytes([0xFF, 0xD0 + number])) for number in range(8))
    (folder / "padded-and-cut.jpg").write_bytes(padded[:last_restart])
    (folder / "padded-and-short.jpg").write_bytes(padded[:last_restart] + b"\xff\xd9")
    (folder / "cut.webp").write_bytes((case_files / "pictures/lossless.webp").read_bytes()[:-20])
    PIL.Image.new("RGB", (8, 8)).save(folder / "unlisted.jpg", "GIF")
    return [case_files / "pictures/cut.jpg", *sorted(folder.iterdir())]


def as_line(labels, boxes, scores):
    rows = zip(labels, boxes.tolist(), scores.tolist(), strict=True)
    return {"objects": [{"label": label, "box": box, "score": score} for label, box, score in rows]}


def test_the_command_sees_the_card(probe, pictures):
    lines = probe(*pictures)
    assert len(lines) == len(pictures)
    for line in lines:
        card.check(line)


def test_the_command_names_each_broken_picture(abreast, case_files, broken):
    done = abreast("run", case_files / "probe.onnx", *broken, status=1)
    assert kit.lines(done) == [] and all(f"{path}: " in done.stderr for path in broken)


def test_the_server_sees_the_card(serve, case_files, pictures, broken, tmp_path):
    client = Client(serve(put(tmp_path, "probe", (case_files / "probe.onnx").read_bytes())))
    for path in broken:
        with pytest.raises(InferenceServerException, match="INVALID_ARGUMENT.*cannot decode"):
            client.run("probe", np.fromfile(path, "u1"), "abreast.jpeg")
    for path in pictures:
        answer = client.run("probe", np.fromfile(path, "u1"), "abreast.jpeg").as_numpy
        card.check(as_line(map(bytes.decode, answer("labels")), answer("boxes"), answer("scores")))


@pytest.mark.slow
def test_python_sees_the_card(binary, case_files, pictures, broken):
    abreast = binding.package(binary)
    detector = abreast.Detector(case_files / "probe.onnx")
    for path in broken:
        with pytest.raises(abreast.FileError, match=path.name):
            detector(path)
    for found in map(detector, [*pictures, pictures[2].read_bytes()]):
        card.check(as_line(found.labels, found.boxes, found.scores))
