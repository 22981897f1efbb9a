//! Checkpoints, secrets, locks and the journal, over a small store trait.
