"""The microbenchmarks. Each keeps one unit of the GPU busy, or waits for one latency many times.

The size `C` is the grid. A result that nothing needs goes to `sink`, so that it is computed.
"""
