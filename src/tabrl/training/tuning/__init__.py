"""`tune`: the search for the best parameters of a user's rule."""
