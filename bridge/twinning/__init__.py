"""The synthetic twin: the simulation that behaves most like a run, and where the two part."""
