"""Files, hashing, concurrency, progress and table rendering."""
