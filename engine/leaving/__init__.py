"""Uninstalling turnback."""
