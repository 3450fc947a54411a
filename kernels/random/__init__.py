"""Random streams, and the variates, errors and shuffles drawn from them."""
