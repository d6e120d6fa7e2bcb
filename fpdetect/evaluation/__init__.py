"""Scoring: reference and predicted spans to counts, and counts to reports."""
