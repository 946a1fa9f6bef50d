"""The search: what to try next, and running it."""
