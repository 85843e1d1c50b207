"""Measures a GPU with microbenchmarks, and fits the cost model's constants to the times."""
