"""The steps of an auction, and the two engines that schedule them on one clock."""
