"""A shared memory on PostgreSQL, in which everybody sees only what they were granted."""
