"""The fitted stages of separation, behind one interface."""
