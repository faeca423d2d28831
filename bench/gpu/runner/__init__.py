"""Runs the kit, with NumPy alone."""
