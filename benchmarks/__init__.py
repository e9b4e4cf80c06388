"""Measurements, each run as `python -m benchmarks.NAME`. See docs/contributing/performance.md."""
