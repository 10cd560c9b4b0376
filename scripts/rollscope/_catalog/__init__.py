"""Which records feed which iteration."""
