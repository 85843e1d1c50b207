"""A scratch worktree of CAKE's repository, in which a change is made, built and tried."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cake.agents.command import Exit, run_process
from cake.errors import UsageError

# These would make the worktree's CAKE read another's files.
_FOREIGN = ("CAKE_CORPUS", "CAKE_CACHE_DIR", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def git(folder: Path, *words: str) -> str:
    try:
        done = subprocess.run(["git", "-C", folder, *words], capture_output=True, check=False)
    except OSError as error:
        raise UsageError(f"needs git, but cannot run it: {error.strerror}") from None
    if done.returncode != 0:
        raise UsageError(f"git {words[0]}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="surrogateescape")


def find_repository(chosen: Path | None) -> Path:
    """The checkout that is named, or else the one that this package runs from."""
    folder = chosen or Path(__file__).resolve().parents[3]
    if not ((folder / ".git").exists() and (folder / "python/cake").is_dir()):
        raise UsageError(
            f"needs a git checkout of CAKE, but {folder} is not one; name one with --repository"
        )
    return folder.resolve()


@dataclass(frozen=True)
class Worktree:
    path: Path
    # The commit that it started from.
    base: str
    # A folder outside it, which goes when it goes.
    scratch: Path

    @property
    def python(self) -> str:
        """Its own environment's, once its build has made one."""
        own = self.path / ".venv/bin/python"
        return str(own) if own.exists() else sys.executable

    def run(self, words: Sequence[str], stdin: str = "", limit_s: float | None = None) -> Exit:
        """Runs a command in it, where `cake` and `cake-opt` are its own."""
        tools = [self.path / ".venv/bin", self.path / "build/bin", *os.get_exec_path()]
        variables = {name: value for name, value in os.environ.items() if name not in _FOREIGN} | {
            "PWD": str(self.path),
            "PATH": os.pathsep.join(map(str, tools)),
            "PYTHONPATH": str(self.path / "python"),
            "CAKE_CACHE_DIR": str(self.scratch / "cache"),
            "CAKE_CALIBRATIONS": "",
        }
        return run_process(words, stdin, self.path, variables, limit_s)

    def changes(self) -> dict[str, str]:
        """`A`, `D`, `M` or `T` for each path that differs from the base, committed or not."""
        git(self.path, "add", "--all")
        words = self._diff("--name-status", "--no-renames", "-z").split("\0")
        return dict(zip(words[1::2], words[::2], strict=False))

    def patch(self) -> str:
        git(self.path, "add", "--all")
        return self._diff("--binary", "--no-ext-diff", "--src-prefix=a/", "--dst-prefix=b/")

    def _diff(self, *words: str) -> str:
        return git(self.path, "diff", "--cached", "--no-color", *words, self.base)


@contextlib.contextmanager
def open_worktree(repository: Path) -> Iterator[Worktree]:
    """At the repository's HEAD. It makes no branch, and leaves the checkout as it is."""
    base = git(repository, "rev-parse", "HEAD").strip()
    with tempfile.TemporaryDirectory(prefix="cake-learn-", ignore_cleanup_errors=True) as scratch:
        path = Path(scratch).resolve() / "cake"
        git(repository, "worktree", "add", "--quiet", "--detach", str(path), base)
        try:
            yield Worktree(path, base, path.parent)
        finally:
            with contextlib.suppress(UsageError):
                git(repository, "worktree", "remove", "--force", str(path))
