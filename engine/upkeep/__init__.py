"""Checking and trimming what turnback stores."""
