"""The retrieval pipeline: analyse, fetch, score, judge."""
