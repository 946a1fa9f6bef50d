"""Errors, files and progress, as every layer needs them."""
