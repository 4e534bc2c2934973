"""What both sides of the cross-check share: data, units, parameter records and errors."""
