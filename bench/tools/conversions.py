"""A model in a narrower precision, by ONNX Runtime's own tools."""

import tempfile
from pathlib import Path

import onnx
from onnxruntime import quantization
from onnxruntime.quantization import QuantType
from onnxruntime.transformers.float16 import convert_float_to_float16

from bench.tools.detectors import read_picture
from bench.tools.preparation import Array, Preparation, Settings

CALIBRATION_PICTURES = 32


def to_fp16(source: Path, path: Path) -> None:
    onnx.save(convert_float_to_float16(onnx.load(source)), path)


def to_dynamic_int8(source: Path, path: Path) -> None:
    quantization.quantize_dynamic(source, path, weight_type=QuantType.QInt8)


class Pictures(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, folder: Path, described: onnx.ValueInfoProto) -> None:
        self._files, self._name = sorted(folder.iterdir())[:CALIBRATION_PICTURES], described.name
        _, _, height, width = (side.dim_value for side in described.type.tensor_type.shape.dim)
        self._size = height, width

    def get_next(self) -> dict[str, Array] | None:
        if not self._files:
            return None
        picture = read_picture(self._files.pop())
        return {self._name: Preparation(Settings(), picture.shape[:2], self._size).tensor(picture)}


def decoding_tail(graph: onnx.GraphProto) -> list[str]:
    """The nodes after a YOLO's last learnt convolutions. Pixels and scores meet there, and cannot share one scale."""
    makers = {name: node for node in graph.node for name in node.output}
    tail, waiting = set(), [output.name for output in graph.output]
    while waiting:
        node = makers.get(waiting.pop())
        # The one convolution without a bias only takes the mean of each side's distribution.
        if node and node.name not in tail and (node.op_type != "Conv" or len(node.input) == 2):
            tail.add(node.name)
            waiting += node.input
    return sorted(tail)


def yolo_to_qdq(source: Path, path: Path, pictures: Path, signed: bool) -> None:
    """Signed: int8 activations, and a scale for each channel of the weights. Otherwise uint8, and one scale for all."""
    with tempfile.TemporaryDirectory() as folder:
        prepared = Path(folder) / "prepared.onnx"
        quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
        graph = onnx.load(prepared).graph
        quantization.quantize_static(
            prepared,
            path,
            Pictures(pictures, graph.input[0]),
            quant_format=quantization.QuantFormat.QDQ,
            activation_type=QuantType.QInt8 if signed else QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            per_channel=signed,
            nodes_to_exclude=decoding_tail(graph),
        )
