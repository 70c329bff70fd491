"""Everything that touches Numba. It holds no reinforcement learning.

The modules here turn parts into one loop: start with `parts`, then `composition` and `entry`. The packages deal with
code that users write: `hashing` tells whether it has changed, `user_code` compiles it, and `simulators` makes a C
function of a simulator.
"""
