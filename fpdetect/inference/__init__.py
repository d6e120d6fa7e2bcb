"""`Detector`, the window scorer and the runtime backends."""
