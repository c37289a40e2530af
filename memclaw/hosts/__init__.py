"""Agents that memclaw plugs into: their hooks, and installing them."""
