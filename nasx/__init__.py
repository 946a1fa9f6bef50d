"""Find the best object detector for your dataset and edge board."""

__version__ = "0.4.0"
