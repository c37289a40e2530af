"""Enters memclaw in an agent's settings and takes it out again. No hook loads this."""
