//! The URNs that a resource may have had before.

use crate::Urn;

/// An earlier name of a resource.
#[derive(Clone, Debug, PartialEq)]
pub enum Alias {
    Urn(Urn),
    Spec(AliasSpec),
}

/// What is absent is as the resource has it now.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AliasSpec {
    pub name: Option<String>,
    pub type_token: Option<String>,
    pub stack: Option<String>,
    pub project: Option<String>,
    pub parent: AliasParent,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum AliasParent {
    #[default]
    Same,
    None,
    Urn(Urn),
}

/// The parent of a resource that is being registered.
#[derive(Clone, Copy)]
pub struct Parent<'a> {
    pub urn: &'a Urn,
    /// Its URN in the state, if it was found there under an alias.
    pub former: Option<&'a Urn>,
}

/// Where to look in the state for the resource `urn`, besides under `urn` itself, in order.
pub fn former_urns(urn: &Urn, parent: Option<Parent>, aliases: &[Alias]) -> Vec<Urn> {
    let own = aliases.iter().map(|alias| alias.resolve(urn, parent.map(|parent| parent.urn)));
    let mut found: Vec<Urn> = own.collect();
    if let Some(Parent { urn: parent, former: Some(former) }) = parent {
        let inherit = |child: &Urn| {
            // Children are often named after their parent, and so are renamed with it.
            let renamed =
                child.name().strip_prefix(parent.name()).map(|rest| format!("{}{rest}", former.name()));
            let name = renamed.as_deref().unwrap_or(child.name());
            Urn::new(urn.stack(), urn.project(), Some(former), child.type_token(), name)
        };
        let inherited: Vec<Urn> = [urn].into_iter().chain(&found).map(inherit).collect();
        found.extend(inherited);
    }
    found.retain(|candidate| candidate != urn);
    found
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
        assert_eq!(
            former_urns(&child, Some(Parent { urn: &parent, former: Some(&former) }), &[alias]),
            [
                urn(Some(&parent), "a:b:Db", "data"),
                urn(Some(&former), "a:b:Db", "store-db"),
                urn(Some(&former), "a:b:Db", "data")
            ]
        );
    }
}
