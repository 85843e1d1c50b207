"""Writes a compiled kernel, program or dispatcher as a source package that needs no CAKE."""

from cake.export.package import package, write

__all__ = ["package", "write"]
