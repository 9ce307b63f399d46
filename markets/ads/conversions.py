"""Conversions that have been caused, and that their advertisers have yet to hear of."""

import math

import numpy as np


class Conversions:
    """A heap by the time at which each happens.

    Attributes:
        arrived: How many each advertiser has that have happened, and that it has not been told.
        untold: Their sum.
    """

    growing = ("times", "owners")

    def __init__(self, advertisers: int) -> None:
        self.times, self.owners = np.full(64, math.inf), np.zeros(64, np.int64)
        self.arrived, self.size, self.untold = np.zeros(advertisers), 0, 0

    def add(self, time: float, advertiser: int) -> None:
        """Keep a conversion until its time."""
        if self.size + 1 == len(self.times):
            self.times = np.append(self.times, np.full(len(self.times), math.inf))
            self.owners = np.append(self.owners, self.owners)
        place, self.size = self.size, self.size + 1
        while place and self.times[(place - 1) >> 1] > time:
            parent = (place - 1) >> 1
            self.times[place], self.owners[place], place = self.times[parent], self.owners[parent], parent
        self.times[place], self.owners[place] = time, advertiser

    def move_to(self, now: float) -> None:
        """Have those arrive whose time has come."""
        while self.times[0] <= now:
            self.arrived[self.owners[0]] += 1.0
            self.untold, self.size, place = self.untold + 1, self.size - 1, 0
            time, owner = self.times[self.size], self.owners[self.size]
            self.times[self.size] = math.inf
            while 2 * place + 1 < self.size:
                child = 2 * place + 1
                if self.times[child + 1] < self.times[child]:
                    child += 1
                if time <= self.times[child]:
                    break
                self.times[place], self.owners[place], place = self.times[child], self.owners[child], child
            if self.size:
                self.times[place], self.owners[place] = time, owner

    def tell(self, advertiser: int) -> float:
        """Return how many have arrived for an advertiser since it was last told."""
        count = float(self.arrived[advertiser])
        self.arrived[advertiser], self.untold = 0.0, self.untold - int(count)
        return count
