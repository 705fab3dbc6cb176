"""Many builds, each in a folder of its own, with one index."""
