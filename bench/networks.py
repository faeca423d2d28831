"""Any model from tensors to tensors, as work that Abreast and each peer can be timed on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import onnx
import onnxruntime
import openvino
from onnxruntime.tools.onnx_model_utils import make_input_shape_fixed
from onnxruntime.transformers import optimizer

from bench.models import INT8_MODELS, TRANSFORMERS
from bench.tools.binding import Tensors, runner

AS_IT_IS, ONE_SHAPE = "as it is", "for one shape"
SIGNED, FUSED = "int8 kept signed", "by its transformer optimizer"


@dataclass(frozen=True)
class Network:
    model: Path
    feeds: Tensors
    threads: int


@dataclass(frozen=True)
class OnAbreast(Network):
    binary: Path

    def settings(self, peer: str) -> list[str]:
        return [AS_IT_IS]

    def start(self, setting: str) -> Callable[[], object]:
        return partial(runner(self.binary, self.model, self.threads), self.feeds)


class OnOpenVino(Network):
    def settings(self, peer: str) -> list[str]:
        return [AS_IT_IS, ONE_SHAPE]

    def start(self, setting: str) -> Callable[[], object]:
        core = openvino.Core()
        graph = core.read_model(self.model)
        if setting == ONE_SHAPE:
            graph.reshape({name: list(array.shape) for name, array in self.feeds.items()})
        config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": str(self.threads)}
        request = core.compile_model(graph, "CPU", config | {"PERFORMANCE_HINT": "LATENCY"}).create_infer_request()
        return partial(request.infer, self.feeds, share_inputs=True, share_outputs=True)


class OnOnnxRuntime(Network):
    def settings(self, peer: str) -> list[str]:
        name = self.model.stem
        return [AS_IT_IS, ONE_SHAPE] + [SIGNED] * (name in INT8_MODELS) + [FUSED] * (name in TRANSFORMERS)

    def start(self, setting: str) -> Callable[[], object]:
        model, options = onnx.load(self.model), onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = self.threads, 3
        if setting == ONE_SHAPE:
            for name, array in self.feeds.items():
                make_input_shape_fixed(model.graph, name, list(array.shape))
        if setting == SIGNED:
            options.add_session_config_entry("session.qdqisint8allowed", "1")
        if setting == FUSED:
            model = optimizer.optimize_by_fusion(model, *TRANSFORMERS[self.model.stem]).model
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        return partial(session.run, None, self.feeds)
