//! Fields that the kind lacks. They are refused, unless that would only stand in the user's way.

use plumb_core::guard::{Guard, Level};
use plumb_core::{Diagnostic, Properties, PropertyPath, Severity};
use plumb_engine::provider::Stored;

use super::Objects;
use super::refusal::Refusal;
use super::write::Write;
use crate::cluster::Cluster;
use crate::cluster::error::ApiError;
use crate::rules::{remove_at, state};

impl Objects<'_> {
    /// Answers the server's `error` about a stray field: it names only one, and no remedy.
    pub(super) async fn drop_strays(&self, write: &mut Write<'_>, error: ApiError) -> Result<(), Refusal> {
        let strays =
            self.judge_strays(write.cluster, write.inputs, write.old).await.map_err(Refusal::Stray)?;
        let dropped = strays.iter().filter(|path| remove_at(&mut write.object, &path.0).is_some());
        if dropped.count() == 0 { Err(error.into()) } else { Ok(()) }
    }

    /// The stray fields of `inputs`, if the object may be written without them.
    pub(super) async fn judge_strays(
        &self,
        cluster: &Cluster,
        inputs: &Properties,
        old: Option<Stored<'_>>,
    ) -> Result<Vec<PropertyPath>, Diagnostic> {
        let shapes = match self.session.definition(&self.of.kind).and_then(|found| found.changed) {
            Some(changed) => changed,
            None => cluster.discovery.shapes(&self.of.kind).await.unwrap_or_default(),
        };
        let strays = shapes.stray_fields(&self.of.kind, inputs);
        // The stack has worked with it so far. Pulumi's provider does not even store such a field.
        let is_old = |path: &PropertyPath| {
            old.is_some_and(|old| state::is_pulumis(old) || path.get(old.inputs).is_some())
        };
        let in_chart = state::is_in_chart(self.urn);
        let level = self.session.stray_fields;
        let is_fault = |path: &PropertyPath| level == Level::On && !in_chart && !is_old(path);
        let mut faults = strays.iter().filter(|(path, _)| is_fault(path)).map(|(_, fault)| fault.clone());
        if let Some(first) = faults.next() {
            let also =
                |other: Diagnostic| format!("also, {other}: {}", other.remedy.as_deref().unwrap_or_default());
            let all = faults.fold(first, |all, other| all.note(also(other)));
            return Err(Guard::UnknownFields.grade(level, all.clone()).unwrap_or(all));
        }
        for (_, finding) in &strays {
            let warning =
                finding.clone().with_severity(Severity::Warning).on(self.urn).note("it is left out");
            Guard::UnknownFields
                .grade(level, warning)
                .into_iter()
                .for_each(|it| self.session.report_once(it));
        }
        Ok(strays.into_iter().map(|(path, _)| path).collect())
    }
}
