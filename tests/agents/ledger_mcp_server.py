"""A small MCP server with a key, a structured result, and a resource. Given a socket, it speaks HTTP."""

import os
import sys

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("ledger", log_level="ERROR")
payments: dict[str, int] = {}


@server.tool()
def pay(amount: int, idempotency_key: str = "") -> int:
    payments.setdefault(idempotency_key or str(len(payments)), amount)
    return sum(payments.values())


@server.tool()
async def count(context: Context) -> int:
    await context.report_progress(1, 2)
    return len(payments)


@server.tool()
def crash() -> None:
    os._exit(1)


@server.resource("ledger://owner")
def owner() -> str:
    return os.environ.get("LEDGER_OWNER", "nobody")


if len(sys.argv) > 1:
    import socket

    import uvicorn

    listening = socket.socket(fileno=int(sys.argv[1]))
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listening])
else:
    server.run()
