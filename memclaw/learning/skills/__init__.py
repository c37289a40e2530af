"""Repeated ways of working, mined from the logs and drafted as skills."""
