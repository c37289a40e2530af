"""Values, settings and errors that every layer shares. No I/O."""
