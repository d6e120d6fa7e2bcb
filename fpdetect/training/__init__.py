"""From manifests and a recipe to a model folder. Needs the `train` extra."""
