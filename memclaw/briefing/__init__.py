"""The morning and midnight briefings, and their delivery."""
