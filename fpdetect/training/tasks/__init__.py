"""The training tasks: frame classification and segment classification."""
