//! A project folder and a command line, as a user has them.
