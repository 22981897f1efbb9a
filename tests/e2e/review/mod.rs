//! Previews, plans and reports.
