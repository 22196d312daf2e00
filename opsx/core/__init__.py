"""What every other layer is written in terms of. It imports only NumPy."""
