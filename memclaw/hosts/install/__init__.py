"""Enters memclaw in an agent's settings and takes it out again.

A hook loads only `presence` and `entries`, and only where it may be the second one to run.
"""
