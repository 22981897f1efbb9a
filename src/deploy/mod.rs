//! The commands that run the engine: `up`, `preview`, `refresh` and `destroy`.

mod automation;
mod destroy;
mod flags;
mod job;
mod many;
mod preview;
mod refresh;
mod review;
mod screen;
mod up;
mod watch;

pub use destroy::Destroy;
pub use flags::RunFlags;
pub use job::{Job, Stages};
pub use preview::Preview;
pub use refresh::Refresh;
pub use up::Up;
pub use watch::Watch;
