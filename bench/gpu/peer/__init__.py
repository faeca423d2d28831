"""What Abreast is timed against."""
