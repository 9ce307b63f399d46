"""Bayes–Nash equilibria of sealed-bid mechanisms, found by calling them as black boxes."""

from .result import Equilibrium, NoEquilibrium
from .solving import equilibrium

__all__ = ["Equilibrium", "NoEquilibrium", "equilibrium"]
