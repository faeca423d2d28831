"""A model of free batch size as TensorRT 10 engines in fp16."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorrt
import torch

from bench.gpu.peer.network import Function

LOGGER = tensorrt.Logger(tensorrt.Logger.ERROR)


class Engines:
    def __init__(self, model: Path, size: Sequence[int]) -> None:
        self._model, self._size, self._runtime = model, size, tensorrt.Runtime(LOGGER)
        self._built: dict[int, Any] = {}
        self._timings = b""

    def _build(self, batch: int) -> Any:
        builder = tensorrt.Builder(LOGGER)
        network, config = builder.create_network(0), builder.create_builder_config()
        parser = tensorrt.OnnxParser(network, LOGGER)
        if not parser.parse(self._model.read_bytes()):
            raise RuntimeError(parser.get_error(0))
        network.get_input(0).shape = (batch, 3, *self._size)
        network.get_input(0).dtype = network.get_output(0).dtype = tensorrt.float16
        config.set_flag(tensorrt.BuilderFlag.FP16)
        cache = config.create_timing_cache(self._timings)
        config.set_timing_cache(cache, False)
        plan = builder.build_serialized_network(network, config)
        self._timings = bytes(cache.serialize())
        return self._runtime.deserialize_cuda_engine(plan)

    def function(self, batch: int) -> Function:
        """For one stream at a time."""
        if batch not in self._built:
            self._built[batch] = self._build(batch)
        engine = self._built[batch]
        context, (source, result) = engine.create_execution_context(), map(engine.get_tensor_name, range(2))
        output = torch.empty(tuple(engine.get_tensor_shape(result)), dtype=torch.half, device="cuda")
        context.set_tensor_address(result, output.data_ptr())

        def run(images: torch.Tensor) -> torch.Tensor:
            context.set_tensor_address(source, images.data_ptr())
            if not context.execute_async_v3(torch.cuda.current_stream().cuda_stream):
                raise RuntimeError("TensorRT could not run its engine")
            return output

        return run
