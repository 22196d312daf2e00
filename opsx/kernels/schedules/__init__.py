"""Schedules: how a device divides a kind of work among its threads."""
