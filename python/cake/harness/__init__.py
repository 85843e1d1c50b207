"""Contracts, and running and timing kernels against them."""
