"""Users' text, made safe for a terminal."""


def printable(words: str) -> str:
    """With control characters spelt out, so that a column's name cannot steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in words)
