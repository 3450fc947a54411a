"""Monte Carlo studies of procedures and rules: scenarios, the runner and the store."""
