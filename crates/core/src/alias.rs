//! The URNs that a resource may have had before.

use crate::Urn;

/// An earlier name of a resource.
#[derive(Clone, Debug, PartialEq)]
pub enum Alias {
    /// The whole of it.
    Urn(Urn),
    /// The parts that differed.
    Spec(AliasSpec),
}

/// What is absent is as the resource has it now.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AliasSpec {
    /// Its name then.
    pub name: Option<String>,
    /// Its type then.
    pub type_token: Option<String>,
    /// Its stack then.
    pub stack: Option<String>,
    /// Its project then.
    pub project: Option<String>,
    /// Its parent then.
    pub parent: AliasParent,
}

/// The parent that a resource had under an alias.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum AliasParent {
    /// The one that it has now.
    #[default]
    Same,
    /// It had none.
    None,
    /// This one.
    Urn(Urn),
}

/// The URNs that a resource's own aliases name.
pub fn declared(urn: &Urn, parent: Option<&Urn>, aliases: &[Alias]) -> Vec<Urn> {
    aliases.iter().map(|alias| alias.resolve(urn, parent)).filter(|former| former != urn).collect()
}

/// The URNs that a resource, as it is called now or as `declared`, had while its parent was `former_parent`.
pub fn inherited(urn: &Urn, declared: &[Urn], parent: &Urn, former_parent: &Urn) -> Vec<Urn> {
    let inherit = |child: &Urn| {
        // Children are often named after their parent, and so are renamed with it.
        let renamed =
            child.name().strip_prefix(parent.name()).map(|rest| format!("{}{rest}", former_parent.name()));
        let name = renamed.as_deref().unwrap_or(child.name());
        Urn::new(urn.stack(), urn.project(), Some(former_parent), child.type_token(), name)
    };
    [urn].into_iter().chain(declared).map(inherit).filter(|former| former != urn).collect()
}

impl Alias {
    fn resolve(&self, urn: &Urn, parent: Option<&Urn>) -> Urn {
        match self {
            Self::Urn(former) => former.clone(),
            Self::Spec(spec) => Urn::new(
                spec.stack.as_deref().unwrap_or(urn.stack()),
                spec.project.as_deref().unwrap_or(urn.project()),
                match &spec.parent {
                    AliasParent::Same => parent,
                    AliasParent::None => None,
                    AliasParent::Urn(former) => Some(former),
                },
                spec.type_token.as_deref().unwrap_or(urn.type_token()),
                spec.name.as_deref().unwrap_or(urn.name()),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_follows_its_parent_under_its_own_aliases_too() {
        let urn = |parent, kind, name| Urn::new("dev", "app", parent, kind, name);
        let (parent, former) = (urn(None, "a:b:New", "shop"), urn(None, "a:b:Old", "store"));
        let child = urn(Some(&parent), "a:b:Db", "shop-db");
        let alias = Alias::Spec(AliasSpec { name: Some("data".into()), ..AliasSpec::default() });
        let own = declared(&child, Some(&parent), &[alias]);
        assert_eq!(own, [urn(Some(&parent), "a:b:Db", "data")]);
        assert_eq!(
            inherited(&child, &own, &parent, &former),
            [urn(Some(&former), "a:b:Db", "store-db"), urn(Some(&former), "a:b:Db", "data")]
        );
    }
}
