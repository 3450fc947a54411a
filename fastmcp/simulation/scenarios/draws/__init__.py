"""The distributions and generators that scenarios draw from."""
