"""A structure-aware fuzzer for IR, plans and calibrations. `scripts/fuzz` runs it."""
