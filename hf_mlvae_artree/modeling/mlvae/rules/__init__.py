"""The decoding rules, one a file. `configuration.decoding` lists them."""
