"""The random numbers that a learner draws, so that a reference implementation can make the same choices."""

STRIDE = 0x9E3779B97F4A7C15
WORD = 2**64


def mix(z):
    z %= WORD
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % WORD
    z = (z ^ z >> 27) * 0x94D049BB133111EB % WORD
    return z ^ z >> 31


class Stream:
    """SplitMix64. A learner draws from the third stream of its run, and this is run 0."""

    def __init__(self, seed):
        self.counter = mix(mix(mix(seed + STRIDE)) + 3 * STRIDE)

    def bits(self):
        self.counter += STRIDE
        return mix(self.counter)

    def random(self):
        return (self.bits() >> 11) / 2**53

    def choice(self, options):
        return choose(self.bits(), options)


def choose(bits, options):
    """One of the options, by the upper 32 bits."""
    return options[(bits >> 32) * len(options) >> 32]
