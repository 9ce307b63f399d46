"""Published results, measured afresh."""
