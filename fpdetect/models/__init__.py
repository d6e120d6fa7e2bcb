"""The networks as transformers models, and their export. Running one needs the `train` extra."""
