"""An MCP server with one tool, which writes the file that its command line names."""

import sys
from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("notes")


@server.tool()
def save_note(text: str, copies: int) -> str:
    """Save a note."""
    Path(sys.argv[1]).write_text(text * copies, encoding="utf-8")
    return "Saved."


server.run()
