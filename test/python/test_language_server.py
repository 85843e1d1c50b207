"""cake-lsp-server, spoken to as an editor would."""

import json
import re
import subprocess

import pytest

import cake
from cake.harness.loading import load_module
from cake.rules import find_rule

URI = "file:///project/kernel.mlir"
KERNEL = """\
func.func @host(%x: i32) -> i32 {
  return %x : i32
}
cake.kernel @fill(%out: !cake.tensor<out [32] i32>) target "sm_90a" warps 1 {
  %lane = cake.lane
  %shift = arith.constant 0 : i32
  %at = arith.addi %lane, %shift : i32
  cake.store %lane, %out[%at] : i32, !cake.tensor<out [32] i32>
}
"""


class Editor:
    def __init__(self, server):
        self.server, self.requests, self.version = server, 0, 0

    def send(self, method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def receive(self):
        header, _ = self.server.stdout.readline(), self.server.stdout.readline()
        return json.loads(self.server.stdout.read(int(header.removeprefix(b"Content-Length:"))))

    def request(self, method, params):
        self.requests += 1
        self.send(method, params, id=self.requests)
        return self.receive()["result"]

    def at(self, method, line, character):
        position = {"line": line, "character": character}
        return self.request(method, {"textDocument": {"uri": URI}, "position": position})

    def write(self, text):
        """Opens or changes the document, and returns its diagnostics."""
        self.version += 1
        document = {"uri": URI, "version": self.version}
        if self.version == 1:
            document |= {"languageId": "mlir", "text": text}
            self.send("textDocument/didOpen", {"textDocument": document})
        else:
            change = {"textDocument": document, "contentChanges": [{"text": text}]}
            self.send("textDocument/didChange", change)
        return self.receive()["params"]["diagnostics"]


@pytest.fixture
def editor():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["cake-lsp-server", "--log=error"], **pipes) as server:
        editor = Editor(server)
        assert editor.request("initialize", {"capabilities": {}})["capabilities"]["hoverProvider"]
        yield editor
        editor.request("shutdown", None)
        editor.send("exit", None)
        assert server.wait() == 0


def test_a_finding_comes_and_goes_with_its_cause(editor):
    assert editor.write(KERNEL) == []
    [finding] = editor.write(KERNEL.replace("constant 0", "constant 1"))
    assert finding["message"].startswith("[out-of-bounds]")
    assert (finding["severity"], finding["range"]["start"]["line"]) == (1, 7)
    # The document still answers questions.
    [definition] = editor.at("textDocument/definition", 7, 26)
    assert definition["range"]["start"]["line"] == 6
    assert "cake.lane" in editor.at("textDocument/hover", 4, 12)["contents"]["value"]
    assert editor.write(KERNEL) == []


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ("cake.lane", "cake.lain", "cake.lain"),
        ("sm_90a", "sm_70", "unknown target"),
        ("func.func", "cake.program @p() { cake.launch @absent() }\nfunc.func", "absent"),
        ("arith.addi", "arith.ceildivui", "[unsupported-op]"),
    ],
)
def test_each_error_is_said_once(editor, old, new, text):
    [error] = editor.write(KERNEL.replace(old, new))
    assert text in error["message"]


def test_ops_are_completed(editor):
    editor.write(KERNEL.replace("cake.lane", "cake."))
    items = editor.at("textDocument/completion", 4, 15)["items"]
    assert "shuffle" in [item["label"] for item in items]


@pytest.mark.parametrize("form", ["mlir", "derived"])
def test_saved_ir_links_to_its_python(editor, tmp_path, form):
    code = re.search(r"```python\n(.*?)```", find_rule("early-release").page(), re.S)[1]
    (source := tmp_path / "hasty.py").write_text(code)
    line = next(n for n, text in enumerate(code.splitlines()) if "<- early-release" in text)
    [finding] = editor.write(cake.emit(load_module(source).example, form))
    assert finding["message"].startswith("[early-release]")
    places = [note["location"] for note in finding["relatedInformation"]]
    assert (source.as_uri(), line) in [(at["uri"], at["range"]["start"]["line"]) for at in places]
