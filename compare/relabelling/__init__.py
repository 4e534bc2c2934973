"""Undo label switching, in our draws and in those made elsewhere."""
