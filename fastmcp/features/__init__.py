"""Which features matter: relevance indices, tests, random probes and forward selection."""
