"""Keeps the stores of one person's devices level through a git remote."""
