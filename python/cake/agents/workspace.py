"""The folders of one turn of a command-line agent, and the harness's side of its `cake` command."""

import argparse
import contextlib
import json
import os
import socketserver
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from cake.agents import client
from cake.agents.kit import Kit
from cake.agents.seal import PYTHON
from cake.agents.toolbox import PAGE_LENGTH, Answer, Toolbox
from cake.agents.tools import Parameter, Tool
from cake.arguments import Merge, parse_count, parse_settings, parse_shape
from cake.errors import UsageError
from cake.judge import Candidate, sandbox

_MOST_BYTES = 1 << 20
# Tools go by the names of the real commands, which the manual uses.
_COMMANDS = {"simulate": "run", "ptx": "build"}
_OPTIONS: dict[str, dict[str, Any]] = {
    "--set": {"dest": "settings", "type": parse_settings, "action": Merge, "default": {}},
    "--shape": {"dest": "shape", "type": parse_shape, "action": Merge, "default": {}},
    "--offset": {"dest": "offset", "type": parse_count},
}


def tool_files(kit: Kit) -> dict[str, str]:
    """The read-only folder, by path within it."""
    script = f"#!{PYTHON} -IS\n{Path(client.__file__).read_text(encoding='utf-8')}"
    return {"bin/cake": script, **{f"manual/{name}.md": text for name, text in kit.pages.items()}}


def _parameters(tool: Tool) -> Sequence[Parameter]:
    """A shell can page and search PTX by itself, so it gets all of it."""
    return (tool.without("offset") if tool.stage else tool).parameters


def usage(kit: Kit) -> str:
    """The commands, one a line."""
    spellings = {"source": "FILE", "settings": "[--set NAME=VALUE]", "shape": "[--shape M=128]"}
    spellings |= {"rule": "[RULE]", "page": "[PAGE]", "offset": "[--offset N]"}
    return "\n".join(
        f"- `cake {_COMMANDS.get(tool.name, tool.name)} "
        f"{' '.join(spellings[p.name] for p in _parameters(tool))}`: {tool.description}"
        for tool in kit.tools
    )


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def run_command(toolbox: Toolbox, words: list[str], files: Mapping[str, str]) -> Answer:
    """Reads only `files`, so that no word can name a file of the host."""
    if not words or {"-h", "--help", "help"} & set(words):
        return Answer(usage(toolbox.kit))
    try:
        if words[0] == "bench":
            raise UsageError("only the judge has the GPU: it times your kernel when your turn ends")
        tool = toolbox.tool({v: k for k, v in _COMMANDS.items()}.get(words[0], words[0]))
        names = [parameter.name for parameter in _parameters(tool)]
        parser = _Parser(add_help=False)
        parser.add_argument(names[0], nargs=None if tool.stage else "?")
        parser.add_argument("--json", action="store_true")
        for flag, option in _OPTIONS.items():
            if option["dest"] in names:
                parser.add_argument(flag, **option)
        arguments = vars(parser.parse_args(words[1:]))
        as_json, kernel = arguments.pop("json"), None
        if tool.stage:
            path, _, entry = arguments.pop("source").partition("::")
            kernel = candidate_of(files, Path(path).name, entry or None)
    except UsageError as error:
        return Answer(f"error: {error}\n{usage(toolbox.kit)}", 2)
    answer = toolbox.call(tool.name, arguments, kernel)
    if as_json and answer.data:
        return Answer(json.dumps(answer.data, indent=2), answer.status)
    return Answer(answer.whole) if answer.whole else answer


def candidate_of(files: Mapping[str, str], name: str, entry: str | None = None) -> Candidate:
    """The file `name`, with those of the others that it imports."""
    plain = {key: text for key, text in files.items() if key == Path(key).name}
    if name not in plain or Path(name).suffix not in client.SUFFIXES:
        raise UsageError(f"needs a .py, .mlir or .cu file, but got `{name}`")
    with sandbox.folder_of(
        {k: v for k, v in plain.items() if k.endswith(client.SUFFIXES)}
    ) as folder:
        return Candidate.from_file(Path(folder, name), entry)


class _Handler(socketserver.StreamRequestHandler):
    server: "_Server"

    def handle(self) -> None:
        try:
            request = json.loads(self.rfile.readline(16 * _MOST_BYTES))
            words, files = list(map(str, request["words"])), dict(request["files"])
            answer = run_command(self.server.toolbox, words, files)
        except (ValueError, TypeError, KeyError, OSError) as error:
            words, answer = [], Answer(f"error: cannot read the request: {error}", 2)
        kept = answer.text[:PAGE_LENGTH]
        self.server.calls.append({"words": words, "status": answer.status, "text": kept})
        with contextlib.suppress(OSError):
            self.wfile.write(json.dumps({"text": answer.text, "status": answer.status}).encode())
            self.wfile.write(b"\n")


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    toolbox: Toolbox
    calls: list[dict[str, Any]]


@dataclass(frozen=True)
class Workspace:
    # The agent's own.
    work: Path
    # Holds `tool_files`.
    tools: Path
    # The commands that it has run, with their answers.
    calls: list[dict[str, Any]]

    def read(self) -> dict[str, str]:
        """The agent's files. A link is not followed, as it could lead out of a seal."""
        with os.scandir(self.work) as entries:
            return {
                entry.name: Path(entry).read_text(encoding="utf-8", errors="replace")
                for entry in entries
                if entry.is_file(follow_symlinks=False) and entry.stat().st_size <= _MOST_BYTES
            }


@contextlib.contextmanager
def open_workspace(toolbox: Toolbox, files: Mapping[str, str]) -> Iterator[Workspace]:
    """It lies outside the run folder, so that nothing gets there without being scrubbed."""
    with tempfile.TemporaryDirectory(prefix="cake-agent-", ignore_cleanup_errors=True) as root:
        work, tools = Path(root, "work"), Path(root, "tools")
        work.mkdir()
        for folder, texts in ((work, files), (tools, tool_files(toolbox.kit))):
            for name, text in texts.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, encoding="utf-8")
        (tools / "bin/cake").chmod(0o755)
        # By way of a descriptor, the socket's path is short wherever the folder is.
        descriptor = os.open(tools / "bin", os.O_RDONLY)
        try:
            server = _Server(f"/proc/self/fd/{descriptor}/socket", _Handler)
        finally:
            os.close(descriptor)
        server.toolbox, server.calls = toolbox, []
        with server:
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield Workspace(work, tools, server.calls)
            finally:
                server.shutdown()
