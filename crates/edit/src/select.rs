//! Finding resources by what a user typed.

use std::collections::BTreeSet;

use plumb_core::guard::fields::nearest_spelling;
use plumb_core::{Diagnostic, Urn};

use crate::codes;

/// The one URN among `candidates` that is `text`, or whose name is.
pub fn resolve<'a>(candidates: impl IntoIterator<Item = &'a Urn>, text: &str) -> Result<Urn, Diagnostic> {
    let candidates: BTreeSet<&Urn> = candidates.into_iter().collect();
    let matches: Vec<_> =
        candidates.iter().filter(|urn| urn.as_str() == text || urn.name() == text).collect();
    match matches[..] {
        [urn] => Ok((*urn).clone()),
        [] => {
            let wanted = text.parse::<Urn>().map_or(text.to_owned(), |urn| urn.name().to_owned());
            let meant = nearest_spelling(&wanted, candidates.iter().map(|urn| urn.name()));
            let nearest = candidates.iter().find(|urn| Some(urn.name()) == meant);
            let error = Diagnostic::error(codes::NO_SUCH_RESOURCE, format!("there is no resource `{text}`"));
            Err(error.remedy(match nearest {
                Some(urn) => format!("the nearest is {urn}"),
                None => "run `plumb stack --show-urns` to list them".to_owned(),
            }))
        }
        _ => {
            let error =
                Diagnostic::error(codes::NO_SUCH_RESOURCE, format!("several resources are named `{text}`"));
            Err(matches
                .iter()
                .fold(error, |error, urn| error.note(urn.as_str()))
                .remedy("give one of these URNs"))
        }
    }
}
