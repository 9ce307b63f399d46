"""The log: how rounds are buffered, stored and read back."""
