"""Embedding and language models. Their libraries load only when one is called."""
