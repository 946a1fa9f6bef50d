"""From a ModelSpec to a network."""
