"""The tables of the built-in operators, one module per family."""
