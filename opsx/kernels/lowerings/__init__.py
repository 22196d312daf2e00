"""How any device computes each primitive: one module per family of operators."""
