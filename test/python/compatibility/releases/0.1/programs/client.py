"""Talks to `cake serve` in plain JSON-RPC, as a client without an SDK would."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

server = subprocess.Popen(
    [sys.executable, "-m", "cake", "serve", "--contract", "scale_contract.py"],
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
    text=True,
)
numbers = itertools.count(1)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)


def ask(method, **params):
    send(id=(number := next(numbers)), method=method, params=params)
    answers = map(json.loads, server.stdout)
    return next(answer for answer in answers if answer.get("id") == number)["result"]


def call(name, **arguments):
    return ask("tools/call", name=name, arguments=arguments)


client = {"name": "frozen", "version": "1"}
ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
send(method="notifications/initialized")

source = Path("scale.py").read_text()
faulty = call("check", source=source, settings={"guarded": False})
assert not faulty["isError"] and faulty["structuredContent"]["refused"]
assert faulty["structuredContent"]["findings"][0]["rule"] == "out-of-bounds"
simulated = call("simulate", kernel="scale.py", shape={"N": 100})["structuredContent"]
assert simulated["verdict"] == "pass" and simulated["cases"]["simulator"]
assert simulated.keys() >= {
    *("id", "stage", "refused", "faults", "remarks", "fixed", "same_as", "device", "text"),
    *("resources", "budgets", "warnings", "estimate", "profile", "findings"),
    *("time_us", "times_us", "baseline", "baseline_us", "speedup", "ci95"),
}
costed = call("cost", source=source, contract="scale_contract.py")["structuredContent"]
assert costed["estimate"]["time_us"] > 0 and costed["resources"]["scale"]["registers"] > 0
assert ".entry scale" in call("ptx", source=source, offset=0)["content"][0]["text"]
assert call("bench", source=source)["isError"]
assert "deadlock" in call("explain", rule="deadlock")["content"][0]["text"]
assert call("manual", page="guide", offset=10)["content"][0]["text"]
assert ask("resources/read", uri="cake://manual/guide")["contents"][0]["text"]

server.stdin.close()
server.wait(60)
