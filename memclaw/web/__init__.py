"""The HTTP API and the web UI, for a local store and for a team server alike."""
