"""The figures of the paper and the talk, with the data behind each."""
