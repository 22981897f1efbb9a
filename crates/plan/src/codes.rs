//! The diagnostic codes of plans.

plumb_core::declare_codes! {
    /// The update came to a delete or a replacement that its preview did not show, and stopped before it.
    /// This happens when a value that was unknown in the preview forces a replacement, or when the program
    /// takes another path in an update. A new preview starts from what has been done, and so knows more.
    /// `--skip-preview` waives the check.
    NOT_PREVIEWED = "not-previewed";
    /// The program now asks for a change that the saved plan does not hold, or for other values. Nothing has
    /// been changed. Use the code and the config from which the plan was made, or make and review a new plan.
    PLAN_DIFFERS = "plan-differs";
    /// The plan was made for another stack, or the state has changed since. A plan holds for one state only,
    /// so it is also used up by the update that carries it out.
    STALE_PLAN = "stale-plan";
    /// The file is not a plan that this release of Plumb can read. `plumb preview --save-plan FILE` writes one.
    INVALID_PLAN = "invalid-plan";
}
