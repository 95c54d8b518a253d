"""One reader for each format. It yields the rows that are not empty, untouched, each with its place for messages.

`datasets`' own CSV and JSON builders guess types, which turns the texts "NA" and "1917" into something else, and they
cannot say which line is broken.
"""
