"""Conversion of annotation files to clips, for `prepare`."""
