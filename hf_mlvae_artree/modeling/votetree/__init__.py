"""The default classifier, in which each word votes, and scales the votes below it."""
