"""The classic organism: Dakuwon Moody's specification of Zoey, whole."""

from zoey.classic.organism import Classic, StepReport

__all__ = ["Classic", "StepReport"]
