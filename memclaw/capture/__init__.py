"""Conversations to redacted, verbatim logs: from hooks, the API and imported history."""
