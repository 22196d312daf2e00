"""Functions that drivers get wrong or lack, written once in the kernel language."""
