"""Trained models: their folders, other tools' files, and what a MODEL argument stands for."""
