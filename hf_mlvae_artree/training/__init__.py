"""What training both families shares: the run, its folder, the card, the Hub, and opening what was saved."""
