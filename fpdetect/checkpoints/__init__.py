"""Model directories: their files, settings, download, upload and model card."""
