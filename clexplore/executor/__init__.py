"""Runs a plan on shards of paths: on one device, in batches, on several, or on a cluster."""
