"""Scoring masks against the truth, comparing methods, and cross-validation."""
