//! The error of a program, which remembers the line where it arose.

use std::fmt;
use std::panic::Location;

/// What a program, and the fallible parts of this crate, return.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a program failed, and where. `?` makes one from any error, with the line of the `?`.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    pub(crate) message: String,
    pub(crate) place: Option<String>,
}

impl Error {
    /// An error at the caller's line.
    #[track_caller]
    pub fn new(message: impl fmt::Display) -> Self {
        Self::at(Location::caller(), message)
    }

    pub(crate) fn at(location: &Location<'_>, message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), place: Some(location.to_string()) }
    }

    pub(crate) fn nowhere(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), place: None }
    }
}

impl<E: Into<Box<dyn std::error::Error>>> From<E> for Error {
    #[track_caller]
    fn from(error: E) -> Self {
        let error = error.into();
        let chain = std::iter::successors(Some(&*error), |error| error.source());
        Self::new(chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Work that was given up. Its cause has been recorded already.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failed;
