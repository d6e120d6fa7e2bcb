"""Removing filled pauses from recordings, and describing the edits to other programs."""
