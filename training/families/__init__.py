"""What studies need to know about each family of problems."""
