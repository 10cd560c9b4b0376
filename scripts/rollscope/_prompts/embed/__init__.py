"""The target text_table. Only `encoder` needs PyTorch to be imported."""
