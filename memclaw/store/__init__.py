"""The markdown files: reading, locking and atomic writes."""
