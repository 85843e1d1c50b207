"""Judges candidate kernels against a contract, without running their host code."""

from cake.judge.candidate import STAGES, Candidate, Evaluation
from cake.judge.judge import Judge
from cake.judge.pool import LocalPool, Pool
from cake.judge.task import Task

__all__ = ["STAGES", "Candidate", "Evaluation", "Judge", "LocalPool", "Pool", "Task"]
