"""How complex a model should be: resampling, losses, score tables and rules."""
