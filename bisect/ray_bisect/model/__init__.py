"""The project's words, as frozen dataclasses and enums. Nothing here does I/O."""
