"""Deleting, forgetting, purging and restoring: a memory goes together with all made from it."""
