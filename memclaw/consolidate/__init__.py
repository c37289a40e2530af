"""Turns logs into episodes and facts, and keeps the memories tidy."""
