"""Runs the syntax tree of a kernel: constants in Python, and everything else as ops."""
