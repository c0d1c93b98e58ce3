"""File readers, benchmarks, splits and the simulator."""
