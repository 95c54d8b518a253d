"""The decoding rules, one a file. `catalogue.decoding` lists them."""
