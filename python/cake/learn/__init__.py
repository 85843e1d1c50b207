"""The outer loop: turns what recurs in runs into proposals, and proposals into gated patches."""

from cake.learn.proposal import KINDS, Proposal, Sample
from cake.learn.propose import learn, unmet
from cake.learn.replay import Replay

__all__ = ["KINDS", "Proposal", "Replay", "Sample", "learn", "unmet"]
