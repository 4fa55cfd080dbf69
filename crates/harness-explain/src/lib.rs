//! Names the source lines of a race.
