"""`cordon mcp`: one sandbox as an MCP server. docs/mcp.md is the manual."""
