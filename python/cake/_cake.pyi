# Support

version: str
llvm_version: str
build_id: str

# Compiler

def lower(ir: str, name: str, options: str) -> str: ...
# Check

# The dtype, address, writability, shape and element strides of an array.
HostArray = tuple[str, int, bool, list[int], list[int]]

def check(ir: str, name: str, options: str) -> str: ...
def simulate(ir: str, name: str, arguments: list[int | float | HostArray], options: str) -> str: ...
def rules() -> str: ...
