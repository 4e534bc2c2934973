"""Every feature, small and large: `python -m benchmarks.sizes --help`."""
