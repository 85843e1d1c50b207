# ruff: noqa: F821
"""The lit suite. Run it on the build's copy of this folder: `lit build/test`."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import lit.formats

config.name = "CAKE"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "python"]
config.test_source_root = str(Path(config.cake_source_dir, "test"))
config.test_exec_root = str(Path(config.cake_binary_dir, "test"))

search_path = os.pathsep.join(
    [
        str(Path(config.cake_binary_dir, "bin")),
        config.llvm_tools_dir,
        os.environ["PATH"],
        str(Path(sysconfig.get_path("purelib"), "nvidia", "cu13", "bin")),
        str(Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")),
    ]
)
config.environment["PATH"] = search_path
if "ASAN_OPTIONS" in os.environ:
    config.environment["ASAN_OPTIONS"] = os.environ["ASAN_OPTIONS"]
if shutil.which("ptxas", path=search_path):
    config.available_features.add("ptxas")
if Path(config.llvm_tools_dir, "mlir-opt").exists() and config.has_plugin:
    config.available_features.add("plugin")

config.substitutions += [
    ("%{source}", config.cake_source_dir),
    ("%{build}", config.cake_binary_dir),
    ("%{python}", sys.executable),
    ("%{cmake}", config.cmake),
    (
        "%{compilers}",
        f"-DCMAKE_C_COMPILER={config.c_compiler} -DCMAKE_CXX_COMPILER={config.cxx_compiler}",
    ),
]
