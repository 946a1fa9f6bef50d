"""Models, recipes and search spaces as plain typed values."""
