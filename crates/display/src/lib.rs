//! Renders the engine's events for terminals, logs, tools and reviews.
