"""How often the verdict is right: `python -m benchmarks.calibration --help`."""
