"""What costlier settings would give, from a cheap pilot."""
