"""The losses. Each gives the box, objectness and class terms of a batch."""
