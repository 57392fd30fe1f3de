"""A server whose tools run as tasks, for FastMCP 3 and 4."""

import asyncio
from pathlib import Path

import fastmcp
from fastmcp import Context, FastMCP

HAS_EXTENSION = not fastmcp.__version__.startswith("3.")
server = FastMCP("tasks")

if HAS_EXTENSION:
    import mcp_types
    from fastmcp.utilities.tasks import TaskConfig
    from fastmcp_tasks import TasksExtension

    server.add_extension(TasksExtension())
else:
    from fastmcp.server.tasks import TaskConfig

REQUIRED = TaskConfig(mode="required")


@server.tool(task=True)
async def steep(seconds: float, ctx: Context) -> str:
    await ctx.report_progress(1, 2, "Steeping")
    await asyncio.sleep(seconds)
    return f"steeped for {seconds} s, as a task: {ctx.is_background_task}"


@server.tool(task=REQUIRED)
async def spill() -> str:
    raise ValueError("the pot broke")


@server.tool(task=REQUIRED)
async def simmer(path: str) -> str:
    """Writes to a file how far it got."""
    Path(path).write_text("started")
    try:
        await asyncio.sleep(600)
    finally:
        Path(path).write_text("stopped")
    return "done"


if HAS_EXTENSION:

    @server.tool(task=REQUIRED)
    async def order(ctx: Context) -> str | mcp_types.InputRequiredResult:
        if ctx.input_responses:
            return f"one {ctx.input_responses['tea'].content['value']}"
        schema = {"type": "object", "properties": {"value": {"type": "string"}}, "required": ["value"]}
        params = mcp_types.ElicitRequestFormParams(message="Which tea?", requested_schema=schema)
        return mcp_types.InputRequiredResult(input_requests={"tea": mcp_types.ElicitRequest(params=params)})

else:

    @server.tool(task=REQUIRED)
    async def order(ctx: Context) -> str:
        answer = await ctx.elicit("Which tea?", response_type=str)
        return f"one {answer.data}"


server.run(show_banner=False)
