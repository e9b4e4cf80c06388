"""The process that keeps the engine imported, and the two ways to it: the executable, and an MCP server."""
