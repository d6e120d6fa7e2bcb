"""The review page, the selection of its excerpts, and applying a listener's decisions."""
