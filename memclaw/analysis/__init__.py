"""Text to terms, and a query to keywords, aliases, typo repairs and dates."""
