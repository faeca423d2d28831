"""Models, inputs and reference results for the benchmark and the tests. Run one as `python -m bench.tools.NAME`."""
