class BillingError(Exception):
    """A request that the books cannot accept."""


class UnknownAccount(BillingError):
    def __init__(self, account_id):
        super().__init__(f"no account {account_id}")


class AccountNotOpen(BillingError):
    def __init__(self, account_id):
        super().__init__(f"account {account_id} is closed")


class AccountNotFound(BillingError):
    def __init__(self, account_id):
        super().__init__(f"no account {account_id} in the chart")
