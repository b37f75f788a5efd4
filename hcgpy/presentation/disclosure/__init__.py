"""Statistical disclosure control: one policy for every output that is made to be shared."""
