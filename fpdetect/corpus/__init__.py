"""Folders of recordings and annotation files to manifests, and detections back into such files."""
