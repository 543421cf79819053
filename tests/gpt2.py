"""Short names for the default tokenizer's parts."""

from zoey.text.builtin import GPT2

END_OF_TEXT, VOCABULARY = 50256, 50257
encode, decode = GPT2.tokens, GPT2.decode
