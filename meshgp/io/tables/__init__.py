"""Table readers. A type, a keyword or a header decides; a heuristic may refuse, and never reinterprets."""
