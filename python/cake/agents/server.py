"""The tools and the manual over the Model Context Protocol."""

from typing import Any

import anyio
import anyio.to_thread
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from cake import _cake
from cake.agents.toolbox import Toolbox

_PAGES = "cake://manual/"
_INSTRUCTIONS = (
    "CAKE is a language for explicitly scheduled NVIDIA GPU kernels. Read the manual's "
    "`guide` first. Then check, simulate and cost a kernel, which need no GPU, before you bench it."
)


def make_server(toolbox: Toolbox) -> Server[Any]:
    async def list_tools(*_: Any) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema())
                for tool in toolbox.kit.tools
            ]
        )

    async def call_tool(_: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in (tool.name for tool in toolbox.kit.tools):
            raise MCPError(types.INVALID_PARAMS, f"there is no tool `{params.name}`")
        answer = await anyio.to_thread.run_sync(
            toolbox.call, params.name, params.arguments or {}, abandon_on_cancel=True
        )
        # A fault in the kernel is the tool's result, not its failure.
        return types.CallToolResult(
            content=[types.TextContent(text=answer.text)],
            structured_content=answer.data and {**answer.data, "text": answer.text},
            is_error=answer.status == 2,
        )

    async def list_resources(*_: Any) -> types.ListResourcesResult:
        return types.ListResourcesResult(
            resources=[
                types.Resource(name=name, uri=_PAGES + name, mime_type="text/markdown")
                for name in toolbox.kit.pages
            ]
        )

    async def read_resource(
        _: Any, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if (page := toolbox.kit.pages.get(params.uri.removeprefix(_PAGES))) is None:
            raise MCPError(types.INVALID_PARAMS, f"there is no resource {params.uri}")
        text = types.TextResourceContents(uri=params.uri, text=page, mime_type="text/markdown")
        return types.ReadResourceResult(contents=[text])

    return Server(
        "cake",
        version=_cake.version,
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_read_resource=read_resource,
    )


def serve(toolbox: Toolbox) -> None:
    """On stdin and stdout, until the client closes them."""

    async def run() -> None:
        server = make_server(toolbox)
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    anyio.run(run)
