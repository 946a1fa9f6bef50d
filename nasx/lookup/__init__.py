"""From a MODEL argument to a model."""
