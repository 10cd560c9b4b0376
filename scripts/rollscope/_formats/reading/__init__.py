"""What readers are made of: their contract, the table that they fill, and JSON decoding."""
