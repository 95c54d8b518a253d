"""The encoders that the AR-Tree paper compares its model with."""
