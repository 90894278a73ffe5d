"""The activation update unrolled into layers that are trained for separation."""
