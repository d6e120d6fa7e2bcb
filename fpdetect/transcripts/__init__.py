"""Speech recognition, and insertion of filled pauses into transcripts."""
