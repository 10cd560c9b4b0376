"""The optional branch that the setting `prompts` turns on: the prompts, their cost and their tensors."""
