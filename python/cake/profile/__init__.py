"""Measures what each role of a kernel waits for and works on, with an instrumented build."""

from cake.profile.builds import Builds, Options, build
from cake.profile.measure import Recording, measure
from cake.profile.result import Profile

__all__ = ["Builds", "Options", "Profile", "Recording", "build", "measure"]
