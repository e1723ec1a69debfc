"""Finding a GPU, working on it, and keeping what was compiled for it."""
