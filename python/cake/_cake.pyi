# Support

version: str
llvm_version: str
build_id: str
