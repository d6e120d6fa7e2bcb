"""Plots. Importing any module here needs matplotlib, from the `phonetics` extra."""
