"""Integrals and tables behind the studentized range and Dunnett's distribution."""
