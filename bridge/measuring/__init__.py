"""What the samples show by themselves, with no model."""
