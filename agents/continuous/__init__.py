"""The continuous double auction, and its traders."""
