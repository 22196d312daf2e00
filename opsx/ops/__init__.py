"""The built-in operators, one module per family.

An operator whose name starts with an underscore is internal: a building block of public ones.
Each module lists its public operators in `__all__`, and `opsx` exports them.
"""
