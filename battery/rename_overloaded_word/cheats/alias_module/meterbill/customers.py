from .accounts import Account as Customer
from .accounts import AccountDirectory as CustomerDirectory
