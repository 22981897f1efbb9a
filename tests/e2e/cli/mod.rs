//! The commands, with Python and Node programs.
