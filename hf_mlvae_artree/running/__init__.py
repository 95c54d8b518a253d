"""What it takes to run a torch model on texts: its device, its folder and its batches."""
