//! What a peer's requests show of it: how far it has come, and what it understands.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

#[derive(Default)]
pub struct Flag(AtomicBool);

impl Flag {
    pub fn raise(&self) {
        self.0.store(true, SeqCst);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(SeqCst)
    }
}

#[derive(Default)]
pub struct Progress {
    /// Every SDK sends the stack's outputs, once the program's function has ended.
    pub exported: Flag,
    /// It has asked about hooks, which came to the SDKs together with the call that says that all is done.
    pub knows_farewell: Flag,
    pub said_farewell: Flag,
    /// One of its requests failed, and the user has been told why.
    pub refused: Flag,
    pub logged_error: Flag,
    /// It takes all values of a resource for unknown when Plumb marks the answer so.
    pub hears_unknowns: Flag,
}
