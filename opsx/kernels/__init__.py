"""The kernel language, and the schedules and lowerings written in it. It knows no driver."""
