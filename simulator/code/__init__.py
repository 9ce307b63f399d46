"""Look at users' code and settings: whose they are, what they read, and one digest of them."""
