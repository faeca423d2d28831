"""Makes the kit, on a development machine."""
