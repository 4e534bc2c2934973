"""Fits and draws that were made elsewhere, and our own posterior for other tools."""
