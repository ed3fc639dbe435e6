"""Recurrent networks over whole sequences."""

__all__: list[str] = []
