"""Who talks when, as array mathematics on frames of magnitudes."""
