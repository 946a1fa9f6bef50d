"""The folders that `export --for` writes."""
