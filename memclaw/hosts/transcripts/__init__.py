"""One adapter for each tool whose transcripts or exports can be read."""
