"""What tests share: ways to run the product, hand-made runs, and real components."""
