"""Gives nodes their models, and keeps those current. Reviews and fits run in another process."""

from pcanode.monitor.tutoring.tutor import Tutor

__all__ = ["Tutor"]
