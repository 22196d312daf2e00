"""Readers of model files. Each gives a `Recipe`, and knows no backend."""
