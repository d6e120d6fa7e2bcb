"""Search for decoding settings and fusion weights on dev data."""
