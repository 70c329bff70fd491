"""Tables as they come from practice, with exact values: censored customers, and decisions with raw covariates."""

import numpy as np
import pandas


def churn(rng: np.random.Generator, customers: int, follow_up: tuple[int, ...], cost: float = 1.0) -> pandas.DataFrame:
    """A row for each customer and month. A kept month pays 10. An offer cuts churn from 30% to 10%.

    Each customer is followed for a number of months drawn from `follow_up`.
    """
    months = max(follow_up)
    offer = rng.random((customers, months)) < 0.5
    churned = rng.random((customers, months)) < np.where(offer, 0.1, 0.3)
    followed = np.arange(months) < rng.choice(follow_up, (customers, 1))
    customer, month = np.nonzero(followed & (np.cumsum(churned, axis=1) - churned == 0))
    offer, churned = offer[customer, month], churned[customer, month]
    return pandas.DataFrame(
        {
            "episode": customer,
            "month": month,
            "state": "active",
            "action": np.where(offer, "offer", "none"),
            "reward": 10 * ~churned - cost * offer,
            "terminated": churned,
        }
    )


def churn_value(share: float, months: int, cost: float = 1.0) -> float:
    """Of making the offer with probability `share`."""
    kept = 0.7 + 0.2 * share
    return (10 * kept - cost * share) * sum(kept**month for month in range(months))
