"""Varying the training images."""
