"""Latency, measured on this machine or on a board over SSH."""
