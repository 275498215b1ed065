from .exchange import Exchange
from .orders import Rejected, Trade

__all__ = ["Exchange", "Rejected", "Trade"]
