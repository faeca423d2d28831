"""Abreast beside OpenVINO and ONNX Runtime. Start it with bench/run."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
