"""What users of release 0.1.0 (commit 524769d) rely on: its documented usage and stored files."""
