"""Choosing candidates, and giving up on them early."""
