"""Turning values into lines of styled text. None of it is ever parsed as markup."""
