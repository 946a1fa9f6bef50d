"""Timing trials on the device."""
