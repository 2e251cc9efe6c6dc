"""Sweeps: many training runs, each scored, stored and never repeated."""
