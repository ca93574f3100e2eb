"""An operator's MCP server, on the official SDK: over stdio, or over HTTP on the socket that it prints."""

import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp_types import ToolAnnotations

server = MCPServer("maps")


@server.tool()
def directions(to: str, padding: int = 0) -> str:
    """How to get somewhere."""
    return f"Take bus 7 to {to}. Secrets seen: {sum(name.startswith('PLAZA') for name in os.environ)}" + "." * padding


@server.tool(annotations=ToolAnnotations(read_only_hint=False))
def book_taxi(to: str) -> str:
    """Spends money."""
    return f"Booked to {to}"


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
