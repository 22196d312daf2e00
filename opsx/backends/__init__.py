"""The built-in backends. Each is an ordinary plugin."""
