"""The default classifier outside of torch: its NumPy runtime, how it is solved, and its export."""
