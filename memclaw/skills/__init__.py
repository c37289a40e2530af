"""Finds repeated work in the logs, and drafts skills from it."""
