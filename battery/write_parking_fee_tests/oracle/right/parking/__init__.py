from .fees import fee_cents
from .stay import Stay

__all__ = ["Stay", "fee_cents"]
