"""The morning and midnight briefing: a module for each section, source and channel."""
