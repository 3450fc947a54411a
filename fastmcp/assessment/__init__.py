"""Whether models differ, and how far an error can be trusted."""
