"""The retrieval pipeline. pipeline.py shows its stages."""
