"""Facts: found in logs, filed in semantic/, and reviewed."""
