cake_add_library(CakePlan
  Bind.cpp
  Expr.cpp
  Parse.cpp
  Print.cpp
  Resolve.cpp
  LINK CakeTarget)
