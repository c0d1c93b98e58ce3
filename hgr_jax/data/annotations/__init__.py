"""Files of events: tables, JSON lines and the contests' own."""

from hgr_jax.data.annotations.read import by_recording, read_annotations, read_event_files, read_events, recording_name

__all__ = ["by_recording", "read_annotations", "read_event_files", "read_events", "recording_name"]
