"""The studentized range, and its relative behind Dunnett's and Hsu's tests."""
