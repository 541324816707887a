//! Finds where two runs part.
