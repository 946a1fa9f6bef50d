"""The necks. Each passes information between the maps of several strides."""
