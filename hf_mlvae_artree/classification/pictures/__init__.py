"""Explanations and reports, drawn for the terminal and as SVG and HTML."""
