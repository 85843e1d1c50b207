cake_add_library(CakeTactics MLIR
  OverlapProducts.cpp
  PipelineDepth.cpp
  TakeTurns.cpp
  UnrollLoads.cpp
  LINK CakeDialect)
