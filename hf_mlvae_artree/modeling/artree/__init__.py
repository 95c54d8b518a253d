"""AR-Tree (Shi et al. 2019, arXiv:1811.02338) and the encoders it is compared with."""
