"""Abreast's side, measured through its command."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tools.detectors import json_lines


class Abreast:
    def __init__(self, binary: Path) -> None:
        self._binary = binary
        self.peak_mb = 0.0  # The last call's peak resident size.

    def inspect(self, model: Path) -> dict[str, Any]:
        return dict(json.loads(self._call("inspect", model, "--json")))

    def bench(self, model: Path, runs: int, *options: object) -> dict[str, Any]:
        return dict(json.loads(self._call("bench", model, "--json", "--runs", runs, *options)))

    def run(self, model: Path, sources: Sequence[Path | str], frames: int, *options: object) -> list[dict[str, Any]]:
        return json_lines(self._call("run", model, *sources, "--frames", frames, *options))

    def ticks_ms(
        self,
        model: Path,
        sources: Sequence[Path | str],
        ticks: int,
        period_s: float,
        *options: object,
        stage: str = "total",
    ) -> list[float]:
        """The latency of each tick, which is that of its slowest camera."""
        lines = self.run(model, sources, ticks, "--trigger", 1 / period_s, "--preload", *options)
        if len(lines) != ticks * len(sources):
            raise SystemExit(f"Abreast answered {len(lines)} of {ticks * len(sources)} frames")
        return [max(line["latency_ms"][stage] for line in lines if line["frame"] == tick) for tick in range(ticks)]

    def _call(self, *arguments: object) -> str:
        command = [str(part) for part in (self._binary, *arguments)]
        # A direct child would inherit this large process's peak as its own. GNU time is a small parent.
        with tempfile.NamedTemporaryFile("r") as peak_kb:
            done = subprocess.run(["time", "-f", "%M", "-o", peak_kb.name, *command], capture_output=True, text=True)
            if done.returncode:
                raise SystemExit(f"{' '.join(command)} failed: {done.stderr}")
            self.peak_mb = int(peak_kb.read()) * 1024 / 1e6
        return done.stdout
