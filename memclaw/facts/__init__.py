"""Learns facts from logs, and keeps the history of each."""
