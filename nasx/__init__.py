"""Find the best object detector for your dataset and edge board."""
