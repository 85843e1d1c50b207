"""From variants of one kernel to a dispatcher for a whole domain of shapes."""

from cake.portfolio.declaration import Domain, Fallback, Portfolio, Variants
from cake.portfolio.dispatcher import Dispatcher, Route
from cake.portfolio.files import load

__all__ = ["Dispatcher", "Domain", "Fallback", "Portfolio", "Route", "Variants", "load"]
