"""What users subclass and touch: agents, messages, a round's data, formats, random streams and errors."""
