"""What a search asks of its workers."""
