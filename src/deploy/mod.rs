//! The commands that run the engine: `up`, `preview`, `refresh` and `destroy`.

mod destroy;
mod flags;
mod job;
mod preview;
mod prompt;
mod refresh;
mod review;
mod runner;
mod up;

pub use destroy::Destroy;
pub use flags::RunFlags;
pub use job::{Job, ProgramSource, Stages};
pub use preview::Preview;
pub use refresh::Refresh;
pub use up::Up;
