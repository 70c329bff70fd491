"""A rule of thumb for each of thirteen large tasks. Some are well tuned, and some are guesses."""

from functools import partial

from . import finance, inventory, queues


def capped_base_stock(state, level, cap):
    return min(max(level - sum(state), 0), cap)


def single_index(state):
    """Orders by express up to one level of the stock, and then regularly up to a level of the whole position."""
    express = min(max(4 - state[0], 0), 4)
    return express, min(max(13 - sum(state) - express, 0), 4)


def criss_cross_threshold(jobs, threshold):
    """Serves the class that leaves at once, unless the downstream queue is short."""
    feeds = jobs[0] > 0 and (jobs[2] == 0 or jobs[1] < threshold)
    return 0 if feeds else 2, 1


def last_buffer_first(jobs):
    """Each of two stations serves the class that is nearest to leaving."""
    first = 1 if jobs[1] else 2 if jobs[2] else 0
    second = 4 if jobs[4] else 5 if jobs[5] else 3
    return first, second


def longest_queue(jobs):
    longest = 0
    for job in range(len(jobs)):
        longest = job if jobs[job] > jobs[longest] else longest
    return (longest,)


def thirteen():
    """Each task's name, case and rule."""
    lost_sales = dict(inventory.long_lost_sales())
    criss_cross = dict(queues.criss_cross())
    for name, level, cap in [
        ("Poisson, p = 4, L = 6", 34, 5),
        ("Poisson, p = 39, L = 10", 65, 6),
        ("geometric, p = 39, L = 10", 80, 7),
    ]:
        yield f"Lost sales, {name}", lost_sales[name], partial(capped_base_stock, level=level, cap=cap)
    yield "Backorders", inventory.backorders(), partial(capped_base_stock, level=43, cap=15)
    yield "Dual sourcing", inventory.dual_sourcing(), single_index
    yield "Perishable", inventory.perishable(), partial(capped_base_stock, level=10, cap=10)
    for name, threshold in [("Criss-cross, 0.6, 1", 1), ("Criss-cross, 0.9, 1", 6)]:
        yield name, criss_cross[name], partial(criss_cross_threshold, threshold=threshold)
    yield "Six classes", dict(queues.six_class_family())["6 classes"], last_buffer_first
    yield "One server", queues.one_server(), longest_queue
    yield "Put", finance.put(), lambda state: "exercise" if state[1] < 34 else "hold"
    yield "Max-call", finance.max_call(), lambda state: "exercise" if max(state[1]) > 150 else "hold"
    yield (
        "Battery",
        finance.battery(),
        lambda state: int(state[1] < 42 and state[0] < 8) - int(state[1] > 58 and state[0] > 0),
    )
