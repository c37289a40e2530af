"""The disposable search index. It returns candidates and counts, never a score."""
