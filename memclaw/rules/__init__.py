"""Standing rules and preferences: finds them in the user's words, and keeps their files."""
