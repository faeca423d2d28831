"""The plugin under stock gst-launch-1.0."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path


def environment(binary: Path) -> dict[str, str]:
    """Finds the plugin that was built with that command, and keeps it out of the user's own registry."""
    folder = binary.parent / "gst"
    return {"GST_PLUGIN_PATH": str(folder), "GST_REGISTRY": str(folder / "registry.bin")}


def to_lines(sources: Sequence[str], properties: str) -> str:
    """A pipeline that runs the sources through one element, and prints their lines."""
    links = (f"{source} ! infer.sink_{n} infer.src_{n} ! all." for n, source in enumerate(sources))
    return f"abreastinfer name=infer {properties} funnel name=all ! abreastjson ! fdsink {' '.join(links)}"


def launch(pipeline: str, env: dict[str, str], timeout_s: float | None = None) -> subprocess.CompletedProcess[str]:
    command = ["gst-launch-1.0", "-q", *pipeline.split(" ")]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | env, timeout=timeout_s)
