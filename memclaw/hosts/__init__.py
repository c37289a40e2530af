"""Agents and tools that memclaw plugs into: a module for each, behind `registry`."""
