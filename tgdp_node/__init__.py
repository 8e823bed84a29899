"""A user's daemon: policy, ledger, and the contributor and aggregator roles."""
