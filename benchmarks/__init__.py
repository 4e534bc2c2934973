"""Studies of speed and of the verdict, too long for the tests."""
