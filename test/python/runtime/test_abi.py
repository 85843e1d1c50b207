from pathlib import Path

import pytest

from cake.runtime import toolkit


def test_the_declarations_agree_with_nvidias_headers(cxx):
    needed = ("cuda.h", "cupti.h", "builtin_types.h", "crt/host_defines.h")
    for root in toolkit.named_roots() + toolkit.usual_roots():
        if all((root / "include" / header).exists() for header in needed):
            # The assertions are static: the compiler's failure is the test's.
            source = Path(__file__).with_name("CheckAbi.cpp")
            cxx("-fsyntax-only", "-DCAKE_HAS_TOOLKIT", "-I", root / "include", source)
            return
    pytest.skip("needs the headers of the driver and of CUPTI")
