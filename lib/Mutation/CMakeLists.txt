cake_add_library(CakeMutation MLIR
  Alter.cpp
  Move.cpp
  Mutation.cpp
  LINK CakeTransforms)
