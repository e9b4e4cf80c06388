"""The process that keeps the engine imported (`server`), and the two ways to reach it (`client` and `mcp`)."""
