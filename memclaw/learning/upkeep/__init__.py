"""Keeps the store tidy without a model. Nothing here deletes a memory."""
