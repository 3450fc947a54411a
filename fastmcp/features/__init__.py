"""Relevance indices, random probes and forward selection."""

from fastmcp.features.family import TopFeatures
from fastmcp.features.forward import forward_select
from fastmcp.features.scenario import ScreeningScenario
from fastmcp.features.screening import relevance, screen
from fastmcp.features.sensitivity import stability

__all__ = ["ScreeningScenario", "TopFeatures", "forward_select", "relevance", "screen", "stability"]
