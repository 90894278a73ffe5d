"""Numbers from two signals."""
