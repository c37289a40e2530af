"""The MCP server. It needs the `mcp` extra, so only `memclaw mcp` imports it."""
