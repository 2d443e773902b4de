"""Bull and bear regimes, with no look-ahead.

    python examples/regimes.py                    # simulated prices
    python examples/regimes.py prices.csv Close   # a column of your file, oldest first
    python examples/regimes.py prices.csv Close --order Date

The model is fitted to the first half of the returns. Each later day's regime then comes from a stream, which
has seen that day and none after it. Smoothing, which has seen them all, is shown for contrast.
"""

import argparse

import numpy as np

import hmmlab as hl

FEWEST = 100  # returns


def simulated_prices(days=3000):
    market = hl.HMM(
        start=[1, 0],
        transitions=[[0.99, 0.01], [0.03, 0.97]],
        emissions=hl.Gaussian([0.0007, -0.001], [0.007**2, 0.018**2]),
    )
    return 100 * np.exp(market.sample(days, seed=0).observations.cumsum())


def read_prices(path, column, order):
    data = hl.read(path, column=column, order=order, emissions="gaussian")
    prices = np.asarray(data.values, float).reshape(len(data.values), -1)
    if prices.shape[1] != 1:
        raise hl.InputError(f"name the column of prices after the file: it has {data.summary()}")
    if (bad := prices[:, 0] <= 0).any():
        raise hl.InputError(f"a price must be above zero, at {data.place(int(bad.argmax()))}")
    if order is None and data.clock:
        print(f"taking the rows as oldest first; if they are not, add --order {data.clock!r}")
    return prices[:, 0]


def fitted(returns):
    """Two regimes, of which the bear is the one with the larger swings."""
    model = hl.fit(returns, states=2, emissions="gaussian", prior=1).model
    order = np.argsort(model.emissions.variances)
    return hl.HMM(
        states=["bull", "bear"],
        start=model.start[order],
        transitions=model.transitions[order][:, order],
        emissions=model.emissions.take(order),
    )


def report(prices):
    returns = 100 * np.diff(np.log(prices[~np.isnan(prices)]))
    if len(returns) < FEWEST:
        raise hl.InputError(f"there are {len(returns)} returns, and two regimes need at least {FEWEST}")
    past, future = np.array_split(returns, 2)
    model = fitted(past)
    for state, mean, variance in zip(model.states, model.emissions.means, model.emissions.variances, strict=True):
        print(f"{state}: a daily return of {mean:+.3f}%, with a standard deviation of {variance**0.5:.2f}%")

    stream = model.stream()
    stream.update(past)
    live = np.array([stream.update(today)[1] > 0.5 for today in future])
    hindsight = model.posterior(returns)[len(past) :, 1] > 0.5
    print(f"\nover the {len(future):,} days after the fit:")
    for name, bear in (("live", live), ("with hindsight", hindsight)):
        # A regime is known at the close, so it can only decide the next day's holding.
        gain = np.expm1(future[1:][~bear[:-1]].sum() / 100)
        switches = np.count_nonzero(np.diff(bear))
        print(
            f"  {name:<15}{bear.sum():>6,} bear days,{switches:>4} switches; holding after bull days gave {gain:+.1%}"
        )
    print(f"  hindsight changes the regime on {np.count_nonzero(live != hindsight):,} days")
    print(f"  holding throughout gave {np.expm1(future[1:].sum() / 100):+.1%}")

    tomorrow = stream.forecast(1)
    (low,), (high,) = tomorrow.interval(0.95)
    print(
        f"\ntomorrow: bear with probability {tomorrow.states[0, 1]:.2f}; 95% of returns in {low:+.2f}% to {high:+.2f}%"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", help="a table of daily prices; simulated ones by default")
    parser.add_argument("column", nargs="?", help="the column of prices")
    parser.add_argument("--order", metavar="COLUMN", help="the column of dates that sorts the rows")
    arguments = parser.parse_args()
    try:
        report(read_prices(arguments.file, arguments.column, arguments.order) if arguments.file else simulated_prices())
    except (hl.InputError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
