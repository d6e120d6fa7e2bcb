"""Shared types, intervals, the 20 ms grid, windowing and decoding."""
