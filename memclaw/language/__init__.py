"""What words mean to memclaw: the analyzer, and a package for each language."""
