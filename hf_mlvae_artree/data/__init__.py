"""From files, folders and Hub datasets to `datasets` objects."""
