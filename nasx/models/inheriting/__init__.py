"""Giving a new network the weights of a trained one."""
