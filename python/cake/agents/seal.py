"""Runs an agent where it can read only what a manifest lists.

Nothing of the host is mounted whole. The seal holds a shell, common utilities and Python without
its packages, each with the libraries that it links, and whatever the experimenter allows.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cake
from cake import manual
from cake.errors import UsageError
from cake.harness import corpus
from cake.judge import sandbox

UTILITIES = (
    "awk basename bash cat chmod cmp cp cut date diff dirname echo env false find grep head ls "
    "mkdir mktemp mv printf pwd readlink rm sed seq sh sha256sum sleep sort tail tee test timeout "
    "touch tr true uname uniq wc which xargs"
)
_NETWORK_FILES = ("/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs/ca-certificates.crt")
_NOT_PYTHON = ("site-packages", "dist-packages", "test", "idlelib", "ensurepip", "config-*")
PYTHON = Path(sys.executable).resolve()


@dataclass(frozen=True)
class Entry:
    """One file that an agent could read, by the path at which it saw it."""

    path: str
    bytes: int
    sha256: str

    @classmethod
    def of_text(cls, path: str, text: str) -> "Entry":
        return cls(path, len(text.encode()), hashlib.sha256(text.encode()).hexdigest())

    @classmethod
    def of_file(cls, path: str, source: Path) -> "Entry":
        with source.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return cls(path, source.stat().st_size, digest)


def _libraries(binaries: Iterable[Path]) -> list[str]:
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True, check=False)
    return re.findall(r"(/\S+) \(0x", listing.stdout)


def _interpreters(program: Path) -> list[str]:
    """What the first line of a script names."""
    with program.open("rb") as file:
        line = file.readline(256)
    words = line[2:].decode(errors="replace").split() if line.startswith(b"#!") else []
    return [word for word in words if not word.startswith("-")]


def _private() -> dict[str, Path]:
    return {
        "the corpus": corpus.root(),
        "the manual": manual.folder(),
        "the cake package": Path(cake.__file__).resolve().parent,
    }


class Seal:
    """`program` is the agent's. `private` names more that no allowed path may reveal."""

    def __init__(
        self,
        program: str,
        *,
        allowed: Sequence[Path] = (),
        variables: Sequence[str] = (),
        network: bool = False,
        private: Mapping[str, Path] | None = None,
    ) -> None:
        if (bubblewrap := sandbox.bubblewrap()) is None:
            raise UsageError(
                "sealing needs bubblewrap and permission to make namespaces; "
                "install `bubblewrap`, or run without a seal by --unsealed"
            )
        if unset := [name for name in variables if name not in os.environ]:
            raise UsageError(f"cannot pass the variable {unset[0]} to the agent: it is not set")
        self._bubblewrap = str(bubblewrap)
        self.variables, self.network = tuple(variables), network
        self.allowed = sorted(str(path.absolute()) for path in allowed)
        # From the path inside to the host's file or folder.
        self._mounts: dict[str, Path] = {}
        self._links = {"/bin": "usr/bin", "/usr/bin/python3": str(PYTHON)}
        self._links["/usr/bin/python"] = str(PYTHON)
        self._hidden: list[Path] = []
        self._add_programs(program)
        for path in allowed:
            if not path.exists():
                raise UsageError(f"cannot let the agent read {path}: it does not exist")
            self._mounts[str(path.absolute())] = path.resolve()
        for name in _NETWORK_FILES if network else ():
            if Path(name).exists():
                self._mounts[name] = Path(name).resolve()
        for what, secret in (_private() | dict(private or {})).items():
            self._keep_out(what, secret.resolve())

    def _add_programs(self, program: str) -> None:
        for name in UTILITIES.split():
            if found := shutil.which(name, path=os.defpath):
                self._mounts[f"/usr/bin/{name}"] = Path(found).resolve()
        self._mounts[str(PYTHON)] = PYTHON
        self._links.pop(str(PYTHON), None)
        self.program = self._add_program(program)
        for word in _interpreters(Path(shutil.which(program) or program)):
            self._add_program(word)
        library = Path(sysconfig.get_path("stdlib"))
        extensions = sorted(library.glob("lib-dynload/*.so"))
        for name in _libraries([*self._mounts.values(), *extensions]):
            self._mounts[os.path.normpath(name)] = Path(name).resolve()
        if Path("/etc/ld.so.cache").exists():
            self._mounts["/etc/ld.so.cache"] = Path("/etc/ld.so.cache")
        self._mounts[str(library)] = library
        self._hidden = [path for name in _NOT_PYTHON for path in library.glob(name)]

    def _add_program(self, name: str) -> str:
        """Makes `name` runnable inside as it is outside, and returns the path to start it by."""
        if (found := shutil.which(name)) is None:
            raise UsageError(f"cannot find the agent's program `{name}`")
        real, usual = Path(found).resolve(), f"/usr/bin/{Path(name).name}"
        if usual in self._links or self._mounts.get(usual) == real:
            if "/" in name and Path(name).parent not in (Path("/bin"), Path("/usr/bin")):
                self._links.setdefault(str(Path(name).absolute()), usual)
            self._links.pop(str(PYTHON), None)
            return usual
        self._mounts[str(real)] = real
        if (called := str(Path(name).absolute()) if "/" in name else usual) != str(real):
            self._links[called] = str(real)
        return str(real)

    def _keep_out(self, what: str, secret: Path) -> None:
        if any(secret.is_relative_to(hidden.resolve()) for hidden in self._hidden):
            sources = [source for source in self._mounts.values() if source.is_relative_to(secret)]
        else:
            sources = list(self._mounts.values())
        for source in sources:
            if secret.is_relative_to(source) or source.is_relative_to(secret):
                raise UsageError(f"a sealed agent cannot read {source}, which reveals {what}")

    def _files(self) -> Iterator[tuple[str, Path]]:
        for inside, source in self._mounts.items():
            if source.is_file():
                yield inside, source
            for folder, children, names in os.walk(source):
                here = Path(inside, Path(folder).relative_to(source))
                children[:] = [child for child in children if here / child not in self._hidden]
                for name in names:
                    # A link leads to a file that is listed under its own name, or to nothing.
                    if (path := Path(folder, name)).is_file() and not path.is_symlink():
                        yield str(here / name), path

    def entries(self) -> list[Entry]:
        """Every file of the host that can be read inside."""
        readable = {inside: path for inside, path in self._files() if os.access(path, os.R_OK)}
        entries = [Entry.of_file(inside, readable[inside]) for inside in sorted(readable)]
        references = {Entry.of_file("", path).sha256 for path in corpus.root().glob("*/*.py")}
        if copies := [e.path for e in entries if e.bytes and e.sha256 in references]:
            raise UsageError(f"a sealed agent cannot read {copies[0]}, a copy from the corpus")
        return entries

    def environment(self) -> dict[str, str]:
        chosen = {name: os.environ[name] for name in self.variables}
        return {"PATH": "/usr/bin", "HOME": "/home/agent", "LANG": "C.UTF-8", **chosen}

    def wrap(
        self, arguments: Sequence[str], *, work: tuple[Path, str], tools: tuple[Path, str]
    ) -> list[str]:
        """The command that runs the program. Each pair is a host's folder and its path inside."""
        words = [self._bubblewrap, "--unshare-all", "--die-with-parent", "--new-session"]
        words += ["--cap-drop", "ALL", *["--share-net"] * self.network]
        words += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/home/agent"]
        words += ["--bind", str(work[0]), work[1], "--ro-bind", str(tools[0]), tools[1]]
        folders = [Path(inside) for inside, source in self._mounts.items() if source.is_dir()]

        def covered(inside: str) -> bool:
            return any(folder in Path(inside).parents for folder in folders)

        for inside in sorted(self._mounts):
            if not covered(inside):
                words += ["--ro-bind", str(self._mounts[inside]), inside]
        for hidden in self._hidden:
            words += ["--tmpfs", str(hidden)]
        for inside, target in self._links.items():
            if not covered(inside):
                words += ["--symlink", target, inside]
        return [*words, "--chdir", work[1], "--", self.program, *arguments]
