# Support

version: str
llvm_version: str
build_id: str

# Compiler

def lower(ir: str, name: str, options: str) -> str: ...
