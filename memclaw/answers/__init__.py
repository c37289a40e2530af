"""Answers a question in the exact words of memory."""
