"""Times a peer's arrangements as JSON lines: python -m bench.gpu.peer torch|tensorrt COMPILE_MODE MODEL FRAMES.npy"""

import functools
import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from bench.gpu.peer.arrangements import arrangements, measure
from bench.gpu.peer.network import Function, Network
from bench.gpu.peer.stages import Stages
from bench.gpu.runner.kit import FREE_BATCH, TIMED
from bench.gpu.runner.scale import FULL


def contender(peer: str, mode: str, model: Path, network: Network, stages: Stages) -> Callable[[int], Function]:
    """What gives a stream its function from frames to candidates, for a batch size."""
    compiled = functools.partial(torch.compile, mode=mode, dynamic=False, fullgraph=True)
    if peer == "torch":
        whole = compiled(lambda frames: stages.select(network.run(stages.prepare(frames))))
        return lambda _: whole

    from bench.gpu.peer.tensor_rt import Engines

    engines = Engines(model.with_stem(FREE_BATCH[model.stem]), network.size)
    prepare, select = compiled(lambda frames: stages.prepare(frames).contiguous()), compiled(stages.select)

    def make(batch: int) -> Function:
        engine = engines.function(batch)
        return lambda frames: select(engine(prepare(frames)))

    return make


def main() -> None:
    peer, mode, model, stills = sys.argv[1], sys.argv[2], *map(Path, sys.argv[3:])
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    frames, network = torch.from_numpy(np.load(stills)), Network(model, "cuda", torch.half)
    stages = Stages(TIMED[model.stem], FULL.camera_size, network.size, torch.half)
    make = contender(peer, mode, model, network, stages)
    for cameras in FULL.cameras:
        every = list(arrangements(cameras))
        for arrangement in every:
            ms, candidates = measure(make, frames[torch.arange(cameras) % len(frames)], arrangement)
            name = f"{peer} in batches of {arrangement.batch} on {arrangement.streams} streams"
            objects = [stages.objects(each) for each in candidates[: len(frames)]]
            row = {"cameras": cameras, "name": name, "ms": ms, "objects": objects, "last": arrangement == every[-1]}
            print(f"\n{json.dumps(row)}", flush=True)


if __name__ == "__main__":
    main()
