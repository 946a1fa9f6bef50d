"""Choosing the next job: a trunk, more of one, a branch or a resize."""
