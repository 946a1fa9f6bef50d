"""Checking an exported file on its device: its outputs and its speed."""
