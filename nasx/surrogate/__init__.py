"""Predicting a figure from a candidate's place in its space."""
