"""The clock, messages, random streams, both engines and the log. It knows no particular auction."""

from .errors import AgentError, GavelsimError, InputError, check_count, check_number
from .protocol import (
    NEVER,
    Bidder,
    ClockMechanism,
    Facts,
    Guarantees,
    Market,
    Mechanism,
    StepMechanism,
    Update,
)
from .randomness import Block, Random, check_distribution
from .round import NO_BID, Bids, Floats, Ints, Item, Outcome, Result, Schedule, Values, highest
