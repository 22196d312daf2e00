"""Dispatch, planning and execution: all that lies between a call and a launch."""
