"""A branch's files at any moment, and what is read from them."""
