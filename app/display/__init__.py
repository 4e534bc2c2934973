"""Results as sentences and grids of plain text, which the terminal and the report lay out.

Our own words are plain ASCII, so that they print on any console.
"""
