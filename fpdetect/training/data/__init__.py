"""Data sources, the feature cache, crops and augmentation."""
