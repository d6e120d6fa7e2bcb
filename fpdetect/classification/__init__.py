"""Heads that classify a segment or an utterance as a whole, and their input features."""
