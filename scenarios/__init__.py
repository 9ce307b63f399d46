"""The gallery, comparisons, audits, plots, reports and the command line."""
