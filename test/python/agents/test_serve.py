"""`cake serve`, through the official client."""

import os
import sys

import pytest
from samples import RIGHT, UNSAFE, WRONG

import cake
from cake.harness.kernel import load_kernel

mcp = pytest.importorskip("mcp")
anyio = pytest.importorskip("anyio")


def talk(conversation, *options, mode="auto", **variables):
    async def run():
        server = mcp.StdioServerParameters(
            command=sys.executable,
            args=["-m", "cake", "serve", *options],
            env=os.environ | variables,
        )
        async with mcp.Client(server, mode=mode) as client:

            async def call(name, *, fails=False, **arguments):
                result = await client.call_tool(name, arguments)
                assert result.is_error == fails, result.content[0].text
                return result.structured_content or result.content[0].text

            await conversation(client, call)

    anyio.run(run)


def test_the_tools(folder):
    (folder / "double.py").write_text(RIGHT)

    async def conversation(client, call):
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == ["check", "simulate", "cost", "ptx", "bench", "explain", "manual"]
        (finding,) = (await call("check", source=UNSAFE))["findings"]
        assert (finding["rule"], finding["location"]["line"]) == ("out-of-bounds", 9)
        assert (await call("check", kernel="rmsnorm", settings={"N": 512}))["verdict"] == "pass"
        assert (await call("simulate", kernel="double.py"))["cases"]["simulator"] == [
            "small",
            "tail",
        ]
        # The contract's cases stop short of this slip.
        late = {
            "source": RIGHT.replace("2 * x[i]", "2 * x[i % 256]"),
            "contract": "double_contract.py",
        }
        assert "requested (N=200)" in (await call("simulate", **late, shape={"N": 200}))["text"]
        assert (await call("simulate", **late, shape={"N": 300}))["refused"]
        assert "up to 32 MiB" in await call("simulate", **late, shape={"N": 1 << 26}, fails=True)
        wrong = await call("simulate", source=WRONG, contract="double_contract.py")
        assert wrong["refused"] and "`y`" in wrong["text"]
        small, large = [
            await call("cost", kernel="double.py", shape={"N": 1 << n}) for n in (22, 26)
        ]
        assert large["estimate"]["time_us"] > 4 * small["estimate"]["time_us"]
        assert "kernel.py:" in large["text"] and "roofline" in large["text"]
        ptx = await call("ptx", source=RIGHT, settings={"warps": 2})
        assert ptx == cake.emit(load_kernel(folder / "double.py").source, "ptx", warps=2)
        assert await call("ptx", kernel="double.py", settings={"warps": 2}, offset=99) == ptx[99:]
        assert (await call("ptx", source=UNSAFE))["refused"]
        assert "driver" in await call("bench", kernel="double.py", fails=True)
        assert "needs a `contract`" in await call("cost", source=RIGHT, fails=True)
        assert "cannot read" in await call("check", kernel="absent.py", fails=True)
        assert "whole numbers" in await call("cost", source=RIGHT, shape={"N": "many"}, fails=True)
        assert "`early-release`?" in await call("explain", rule="early-relase", fails=True)
        assert (await call("explain", rule="deadlock")).startswith("# deadlock")
        with pytest.raises(mcp.MCPError, match="no tool `compile`"):
            await client.call_tool("compile", {})
        # A kernel that prints, or that ends its process, does not disturb the protocol.
        noisy = await call("check", source="import os\nprint('{}')\nos.abort()")
        assert noisy["refused"]

    talk(conversation)


def test_the_manual_with_an_older_client():
    async def conversation(client, call):
        assert {"guide", "language", "rules/deadlock"} <= set((await call("manual")).split())
        start = await call("manual", page="ops/cake")
        assert start.endswith("[continues at offset 30000]")
        (whole,) = (await client.read_resource("cake://manual/ops/cake")).contents
        assert (await call("manual", page="ops/cake", offset=30000))[:99] == whole.text[30000:30099]
        assert "guide" in [each.name for each in (await client.list_resources()).resources]
        with pytest.raises(mcp.MCPError, match="no resource"):
            await client.read_resource("cake://manual/../README")
        assert not (await call("simulate", source=RIGHT))["refused"]

    talk(conversation, "--contract", "double_contract.py", mode="legacy")


@pytest.mark.gpu
def test_bench(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.delenv("CAKE_CUDA_DRIVER")

    async def conversation(_, call):
        assert (await call("bench", source=RIGHT))["time_us"] > 0

    talk(conversation, "--contract", "double_contract.py")
