"""Relevance indices, random probes and forward selection."""

from fastmcp.features.forward import forward_select
from fastmcp.features.screening import relevance, screen

__all__ = ["forward_select", "relevance", "screen"]
