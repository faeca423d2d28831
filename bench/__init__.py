"""Abreast beside OpenVINO and ONNX Runtime. Start it with bench/run."""
